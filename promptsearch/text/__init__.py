"""Finding, splitting and parsing sentences."""
