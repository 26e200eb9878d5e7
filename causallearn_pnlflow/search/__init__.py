"""The searches: a pair's direction, a causal order, and its pruning."""
