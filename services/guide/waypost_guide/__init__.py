"""Search, the pages, JSON over HTTP, and A/B tests."""
