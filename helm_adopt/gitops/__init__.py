"""Pauses and resumes Argo CD and Flux, and takes objects over from them."""
