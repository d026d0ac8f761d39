"""The papers' comparisons. Serving never imports them."""
