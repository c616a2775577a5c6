"""Where a workload's data is before a deploy and after it, and how its volumes could move."""
