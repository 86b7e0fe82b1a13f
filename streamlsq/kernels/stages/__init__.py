"""What options add to the path of a row."""
