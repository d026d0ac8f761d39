"""Reads content from files and sends it to the catalogue. Only commands use it."""
