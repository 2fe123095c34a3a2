"""Clicks and questions in time order, readers' histories, and candidate retrieval."""
