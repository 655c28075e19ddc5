"""What hardware there is, and which backend suits it."""
