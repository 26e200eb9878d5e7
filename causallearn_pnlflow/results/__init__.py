"""What searches return, and the files that keep it."""
