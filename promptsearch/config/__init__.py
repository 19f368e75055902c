"""What a run is told: the recipe, its options, its files and its record."""
