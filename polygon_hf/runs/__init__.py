"""The life of a run: its recipe, its folder and the order of work."""
