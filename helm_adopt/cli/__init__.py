"""Parses flags, shows results and asks. It holds no workflow, and is the only code that prints or exits."""
