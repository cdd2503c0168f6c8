"""A model for people to read: text, plots and a page."""
