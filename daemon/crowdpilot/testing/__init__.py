"""Tests for plugin authors to run on their own plugins. Needs pytest."""

import pytest

pytest.register_assert_rewrite("crowdpilot.testing.adapters", "crowdpilot.testing.rig")

from crowdpilot.testing.adapters import AdapterContract  # noqa: E402
from crowdpilot.testing.rig import Rig  # noqa: E402

__all__ = ["AdapterContract", "Rig"]
