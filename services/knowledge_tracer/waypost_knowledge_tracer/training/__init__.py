"""Fits and publishes models. Serving never imports it."""
