"""The built-in market adapters. Kept empty, since every command imports this package."""
