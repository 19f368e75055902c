"""Entities and their explanations, before and after one of them is replaced."""
