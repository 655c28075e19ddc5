"""Packages that come as source: learning what they require, and building their wheels."""
