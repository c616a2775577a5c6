"""The guarded `install`, `upgrade`, `rollback` and `uninstall`: the plan before Helm, and the plans after it."""
