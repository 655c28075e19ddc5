"""Finding out why an environment does not work."""
