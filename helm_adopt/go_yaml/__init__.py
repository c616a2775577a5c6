"""Reads YAML and JSON as Helm does, and writes YAML that Helm reads back the same."""
