"""`owner`: reports who manages objects."""
