"""Solvers and densities that know tensors, and nothing of tables."""
