"""How hard a question is, from its text alone."""
