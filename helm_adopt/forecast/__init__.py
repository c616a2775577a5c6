"""Predicts what a deploy will do, given a release's history and a rendered chart."""
