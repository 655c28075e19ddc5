"""Picking wheels from package indexes, with uv."""
