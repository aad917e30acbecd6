"""Prolific: studies that lead to the work site. See docs/prolific.md."""
