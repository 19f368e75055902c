"""The search: a plan of stages, and the loop that runs them."""
