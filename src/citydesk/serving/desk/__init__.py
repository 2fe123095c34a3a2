"""The pages for editors, under /desk."""
