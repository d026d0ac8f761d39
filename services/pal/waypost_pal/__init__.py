"""Next-video recommendation: PAL, counts and the ranker that blends them."""
