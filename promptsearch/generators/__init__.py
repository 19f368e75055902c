"""Ways to propose templates."""
