"""Turning a Hugging Face encoder into a registry model. Serving never imports this package."""
