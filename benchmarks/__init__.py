"""`make bench`: ai-rocm beside its peers, on the same packages, as whole processes."""
