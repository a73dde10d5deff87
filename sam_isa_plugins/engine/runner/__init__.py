"""Our runner, its loops and its processes."""
