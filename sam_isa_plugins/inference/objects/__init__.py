"""From a network's maps to separate objects."""
