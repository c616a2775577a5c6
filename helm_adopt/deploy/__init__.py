"""The guarded `install` and `upgrade`: the plan before Helm, running Helm, and the plans after it."""
