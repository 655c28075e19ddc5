"""The variable policy. Standard library only, because activation hooks run it."""
