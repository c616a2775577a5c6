"""Recognises Helm's error messages in a log."""
