"""Everything that needs torch. Serving never imports this package."""
