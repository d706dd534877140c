"""Users' tables, from a file to features and labels."""
