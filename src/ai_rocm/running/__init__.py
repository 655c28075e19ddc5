"""Running a user's program in an environment. Standard library only."""
