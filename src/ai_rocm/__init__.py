"""PyTorch on AMD GPUs from hashed locks."""
