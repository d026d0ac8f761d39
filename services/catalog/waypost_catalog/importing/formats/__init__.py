"""A reader for each kind of course export."""
