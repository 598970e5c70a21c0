"""The trainer, its options and its objectives."""
