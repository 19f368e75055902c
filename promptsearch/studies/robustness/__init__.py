"""Stress tests and certificates, for prompts or for any function of texts."""
