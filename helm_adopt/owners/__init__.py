"""Finds who has a claim to an object: the table of owners, and the look-ups that confirm a claim."""
