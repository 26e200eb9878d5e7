"""Tensors in, tensors out: the CDF flow, the models built on it and their solvers."""
