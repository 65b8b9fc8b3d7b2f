"""A fit and its deletions, as users see them."""
