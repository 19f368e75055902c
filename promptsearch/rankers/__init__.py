"""Ways to order templates."""
