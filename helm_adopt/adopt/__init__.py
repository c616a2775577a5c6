"""Adoption: choosing objects, deciding on each, the steps, and saved plans."""
