"""The only writer: server dry run, journal, bounded parallel writes and undo."""
