"""Great Expectations' checks on the data."""
