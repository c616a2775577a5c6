"""Reads a copy of the chart's templates, and renders it."""
