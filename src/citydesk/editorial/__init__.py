"""The editors' rules, which have the last word on a list."""
