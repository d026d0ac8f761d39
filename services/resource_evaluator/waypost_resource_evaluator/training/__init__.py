"""Tuning, evaluation and plots. Serving never imports this."""
