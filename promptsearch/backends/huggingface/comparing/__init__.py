"""Models that compare a text with a sentence about it: by entailment, or by their embeddings."""
