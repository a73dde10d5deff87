"""The `sam-isa` command: one module for each subcommand."""
