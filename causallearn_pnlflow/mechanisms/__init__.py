"""Models of one column given its parents."""
