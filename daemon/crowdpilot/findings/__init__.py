"""Answers and agreement, from a campaign or from a bare table of responses."""
