"""Making the locks that ai-rocm ships, from the specs in envs/ and from AMD's index."""
