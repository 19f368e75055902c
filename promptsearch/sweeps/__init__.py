"""Optuna over a recipe's settings."""
