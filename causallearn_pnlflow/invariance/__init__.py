"""Prediction and direct causes from several environments."""
