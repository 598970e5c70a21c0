"""What is learnt before training: embeddings, lexicons and word-by-word translation."""
