"""Whole benchmarks, over several models."""
