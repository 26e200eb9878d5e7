"""From a graph and its data to effects, counterfactuals and root causes."""
