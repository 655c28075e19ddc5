"""The use cases of `ai-rocm app`."""
