"""Reading, cleaning, tokenising and noising text."""
