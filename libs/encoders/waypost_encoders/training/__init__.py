"""What needs torch or the model hub. Serving never imports this package."""
