"""Generators for prompts that instruct a model: their format, their instruction and their demonstrations."""
