"""Graphs against the data, where no truth is known."""
