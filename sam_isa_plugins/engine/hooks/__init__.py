"""The hooks that our runner adds to a config."""
