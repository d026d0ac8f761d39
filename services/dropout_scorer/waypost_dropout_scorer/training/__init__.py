"""Labels, fitting and evaluation. Serving never imports this."""
