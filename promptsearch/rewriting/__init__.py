"""Edits that need a model."""
