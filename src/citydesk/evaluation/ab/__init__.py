"""A/B tests on live readers: their design and their statistics."""
