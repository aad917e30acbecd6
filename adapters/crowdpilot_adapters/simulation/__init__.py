"""What the mock and replay markets share: their books, and how they answer intents."""
