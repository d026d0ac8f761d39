"""Concept search."""
