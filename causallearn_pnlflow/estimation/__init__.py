"""Effects estimated from the rows, adjusted for what a graph says."""
