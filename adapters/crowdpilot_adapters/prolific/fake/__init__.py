"""A stand-in for Prolific on this machine. Every command loads this, so it imports nothing."""
