"""The built-in plugins. Kept empty, since every command imports this package."""
