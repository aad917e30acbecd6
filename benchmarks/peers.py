"""Other people's tools, each in an environment of its own so that none constrains ours."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def install(name: str, *steps: Sequence[str]) -> Path:
    """The peer's interpreter. Each step is the arguments of one `pip install`."""
    venv = ROOT / ".venv" / "peers" / name
    python, stamp = venv / "bin" / "python", venv / "installed.txt"
    wanted = "\n".join(argument for step in steps for argument in step)
    if not (stamp.exists() and stamp.read_text() == wanted):
        subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
        for step in steps:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *step], check=True)
        # Written last, so that a broken install is made again.
        stamp.write_text(wanted)
    return python
