"""The steps of a search, each in a file of its own name. `base.py` says what a stage is."""
