"""Turns live objects back into what a chart rendered."""
