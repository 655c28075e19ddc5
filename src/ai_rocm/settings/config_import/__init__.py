"""Taking over settings from other tools and from launch scripts, which are read and never run."""
