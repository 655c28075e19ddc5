"""Helpers for users' own code. Standard library and torch only."""
