"""Plain values, with no I/O and no imports beyond the standard library."""
