"""The training step. It is given its model, its objectives and its recipe."""
