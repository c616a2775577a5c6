"""Flags in, text out: the only code that prints, asks or exits."""
