"""Crowds that walk in to the work site, and that Crowdpilot does not pay."""
