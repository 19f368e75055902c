"""The one way from a run's options to its task, rows, answers and models."""
