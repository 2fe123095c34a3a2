"""The files of a new project. As a package, they count as no stage's code."""
