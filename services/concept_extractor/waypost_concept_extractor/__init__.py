"""The concepts that texts teach, and those that questions and posts are about."""
