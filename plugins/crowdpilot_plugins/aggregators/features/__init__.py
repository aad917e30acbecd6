"""Aggregators that also learn from the items themselves, and so can answer unasked ones."""
