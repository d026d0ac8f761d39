"""The tracers in their served form."""
