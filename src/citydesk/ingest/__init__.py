"""The files, feeds and sites that newsrooms have, read into clicks and articles."""
