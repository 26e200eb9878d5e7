"""Where we meet causal-learn and other libraries."""
