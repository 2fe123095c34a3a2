"""`fit` and `evaluate`: the pipeline, for those who have data frames and no project."""
