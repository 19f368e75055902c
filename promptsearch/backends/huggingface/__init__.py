"""Masked, causal and sequence-to-sequence models that transformers runs in this process."""
