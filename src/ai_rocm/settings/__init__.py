"""The variable policy, and the hooks that apply it. Standard library only, because activation runs it."""
