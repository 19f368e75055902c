"""What a run keeps: its settings, its figures and its folder."""
