"""A predictor on labelled rows: outcomes, metrics, controls and the verdict."""
