"""What the system tests, benchmarks and demo share."""
