"""`history` and `undo`."""
