"""Predicts what a deploy will create, change and delete, given a release's history and a rendered chart."""
