"""The box on the site's pages: its script, and the public calls that it makes."""
