"""Soft prompts on local models: adding their vectors, and tuning them."""
