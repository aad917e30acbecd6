"""Retainer pools. A pool is a campaign's own, or is a campaign with no items that others share."""
