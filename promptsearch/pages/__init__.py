"""A run's figures as tables, charts and one HTML page."""
