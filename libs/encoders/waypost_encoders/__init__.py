"""Text models: running, exporting and calling them."""
