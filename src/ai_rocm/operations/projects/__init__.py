"""The use cases inside a project's folder."""
