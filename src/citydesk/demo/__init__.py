"""The synthetic newspaper as a website, with the real service and simulated readers."""
