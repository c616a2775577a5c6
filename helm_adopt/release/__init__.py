"""The `release` commands: show, edit, backup, restore, rebuild, unlock and fix-apis."""
