"""Working on responses that were collected elsewhere, with no campaign and no store."""
