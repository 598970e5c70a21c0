"""The model card template. It is installed as polygon_hf.hub_cards."""
