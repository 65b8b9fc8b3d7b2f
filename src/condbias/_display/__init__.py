"""Text and tables for people to read."""
