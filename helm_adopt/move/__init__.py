"""Takes objects out of a release: `--from-release` and `disown`."""
