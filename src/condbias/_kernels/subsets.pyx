"""The search for the most influential subset."""
