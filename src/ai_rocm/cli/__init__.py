"""Arguments, rendering and the one error boundary."""
