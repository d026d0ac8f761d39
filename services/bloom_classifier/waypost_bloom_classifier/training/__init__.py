"""Fits and compares models. Serving never imports it."""
