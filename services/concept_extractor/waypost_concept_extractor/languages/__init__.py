"""What mining knows of each language: which words can be part of a term."""
