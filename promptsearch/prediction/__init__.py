"""The predictor: its prompts, its file, and its answers to new rows."""
