"""Keeps vectors, concepts and links in step with course content and the live models."""
