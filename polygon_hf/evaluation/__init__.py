"""Scores with and without references, and the report."""
