"""Hidden common causes: proposed by a quick score, and kept only if the full score agrees."""
