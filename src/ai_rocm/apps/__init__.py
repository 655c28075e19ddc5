"""Environments for third-party applications."""
