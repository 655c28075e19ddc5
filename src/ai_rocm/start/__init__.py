"""What bootstrap.py runs in the user's own Python, with the standard library alone, to reach the manager."""
