"""What the requester sees: a JSON API, and a page that is drawn from it."""
