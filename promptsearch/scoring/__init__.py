"""The score table, its cache, and weighted combinations of templates."""
