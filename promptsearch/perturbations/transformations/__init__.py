"""Changes that know a task's rows (Chen et al. 2023). Each keeps the answer right, or gives None."""
