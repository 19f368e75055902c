"""Whole benchmarks of facts, over several models."""
