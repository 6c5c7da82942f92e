"""Turns the label columns of any source into a class, several labels, or numbers for each row."""
