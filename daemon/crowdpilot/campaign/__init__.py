"""What the requester wrote: the campaign file, its items, and the plugins that it names."""
