"""Seeded changes to inputs and templates that should leave the right answer as it is."""
