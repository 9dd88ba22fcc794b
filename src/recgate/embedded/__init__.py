"""The frameworks' servers and databases inside a project."""
