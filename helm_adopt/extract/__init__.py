"""Turns live objects back into manifests and templates."""
