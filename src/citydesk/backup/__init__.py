"""Backing up what a project cannot rebuild, and getting it back."""
