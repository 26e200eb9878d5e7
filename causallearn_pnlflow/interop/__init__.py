"""Everything that imports causal-learn."""
