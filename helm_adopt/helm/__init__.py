"""Helm's side: its settings, binary, release records, manifests and error texts."""
