"""Locks: their model, the shipped layers, solving and standard exports."""
