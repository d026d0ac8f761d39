"""Vectors for texts, from a pretrained encoder."""
