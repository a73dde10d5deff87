"""The one place that knows the machine: its device, its precision and what it can run."""
