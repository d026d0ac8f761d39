"""Versioned model folders."""
