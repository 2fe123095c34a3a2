"""Related stories: an index of the articles' text, and what is built on it."""
