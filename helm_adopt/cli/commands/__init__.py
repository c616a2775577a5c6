"""One file for each group of commands: their flags, their help, and the workflow that they call."""
