"""The model card, the Hub and export."""
