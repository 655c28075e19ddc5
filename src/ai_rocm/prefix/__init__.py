"""Making a folder hold exactly what a lock says."""
