"""What scripts/bench runs. It asserts that each command did its work, and nothing about time."""
