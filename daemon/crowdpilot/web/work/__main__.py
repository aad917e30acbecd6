"""The work site's process: `python -m crowdpilot.web.work LISTENER [CAMPAIGN_ID]`."""

import gc
import socket
import sys

from crowdpilot import Workspace
from crowdpilot.web.hosting import SiteThread
from crowdpilot.web.work.app import create_work_site


def main(descriptor: int, only: int | None = None) -> None:
    with Workspace() as workspace:
        app = create_work_site(workspace.engine, only)
        # Or each full collection would stall visitors to walk through every imported module.
        gc.freeze()
        site = SiteThread(app, socket.socket(fileno=descriptor))
        sys.stdin.read()
        site.stop()


main(*map(int, sys.argv[1:]))
