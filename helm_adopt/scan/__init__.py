"""`owner` and `scan`: who manages objects, and which have no manager."""
