"""The fast latent conditional independence test."""
