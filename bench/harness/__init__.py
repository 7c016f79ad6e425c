"""The driver behind bench/run."""
