"""The forward search."""
