"""All robustness benchmarks in one go: what can run, running it, and the table."""
