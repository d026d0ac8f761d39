"""Reads users' tables and writes rows."""
