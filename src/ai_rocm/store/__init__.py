"""Verified files: downloads, the cache by hash, and bundles."""
