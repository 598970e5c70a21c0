"""The paper's tables, on any corpus."""
