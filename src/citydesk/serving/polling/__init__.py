"""All that the service asks of the newsroom's own site."""
