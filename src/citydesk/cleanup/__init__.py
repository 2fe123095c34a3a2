"""Removing the files of old automatic runs, and the copies of the log that hold erased readers."""
