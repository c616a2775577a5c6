"""Helm's release records: reading, decoding, masking and rewriting them."""
