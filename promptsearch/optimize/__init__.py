"""The search: the pool of templates, its rounds, and validation."""
