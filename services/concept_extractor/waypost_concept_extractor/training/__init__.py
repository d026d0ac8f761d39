"""Fine-tuning and measuring the tagger. Serving never imports this package."""
