"""The work site and the dashboard, each on a port of its own."""
