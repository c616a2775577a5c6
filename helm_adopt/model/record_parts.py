"""The parts of a release record that can be shown."""

from enum import Enum


class RecordPart(str, Enum):
    MANIFEST = "manifest"
    VALUES = "values"
    HOOKS = "hooks"
    NOTES = "notes"
    TEMPLATES = "templates"
    RECORD = "record"
