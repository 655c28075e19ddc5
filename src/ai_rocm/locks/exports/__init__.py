"""Locks in the standard formats that stock tools install."""
