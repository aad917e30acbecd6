"""Tests for plugin authors to run on their own plugins. Needs pytest."""

import pytest

pytest.register_assert_rewrite("crowdpilot.testing.adapters")

from crowdpilot.testing.adapters import AdapterContract, Rig  # noqa: E402

__all__ = ["AdapterContract", "Rig"]
