"""What can be asked of a problem beyond its fit and its deletions."""
