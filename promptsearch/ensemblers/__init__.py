"""Ways to weigh the best templates."""
