"""Helpers for users' own code. They import torch and transformers only where they use them."""
