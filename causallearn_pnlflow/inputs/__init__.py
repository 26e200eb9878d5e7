"""The door: what users pass becomes checked tables and options."""
