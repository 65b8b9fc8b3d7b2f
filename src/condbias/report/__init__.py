"""What a run found, as sections of text, tables and plots, and the HTML page that shows them."""
