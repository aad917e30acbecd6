"""Amazon Mechanical Turk: the adapter, and a sandbox to run it against."""
