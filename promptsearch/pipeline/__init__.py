"""Searches, evaluations and predictors, and what they store."""
