"""The real programs that tests start for themselves."""

import os
from contextlib import contextmanager

from selenium import webdriver

from benchmarks.servers import free_port, postgres, postgres_folder, redis, wait_until

__all__ = ["chromium", "free_port", "postgres", "postgres_folder", "redis", "wait_until"]


@contextmanager
def chromium(program, driver, width=1280, height=900, phone=False):
    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = (
        "headless disable-gpu disable-quic no-first-run disable-background-networking "
        "disable-component-update disable-sync hide-scrollbars"
    )
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        started.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride",
            {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": phone},
        )
        started.implicitly_wait(10)
        yield started
