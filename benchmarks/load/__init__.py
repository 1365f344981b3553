"""The proxy under load and under faults, on loopback: `python -m benchmarks.load`."""
