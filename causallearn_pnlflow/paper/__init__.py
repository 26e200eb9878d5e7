"""The published recipe: its settings, its networks, their training and its LCIT."""
