"""The values that a deploy is given: those of its flags, and those that an upgrade takes over from the release."""

from __future__ import annotations

import base64
import json

from helm_adopt.go_yaml.load import load_documents
from helm_adopt.helm.binary import Helm
from helm_adopt.helm.chart import Chart, helms_reason
from helm_adopt.helm.chart_contents import write_chart
from helm_adopt.helm.flags import VALUES_FLAGS, Flag, Flags
from helm_adopt.helm.records.record import History
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json

_ECHO = {
    "Chart.yaml": b"apiVersion: v2\nname: values\nversion: 0.0.0\n",
    "templates/values.yaml": b"values: {{ toJson .Values | b64enc }}\n",
}


def given_values(helm: Helm, history: History, flags: Flags, *, installs: bool) -> Json:
    """Returns the values that Helm will store in the record's `config`."""
    own = values_of_flags(helm, flags)
    return own if installs else _over_stored(own, reused_values(history, flags, gives_values=bool(own)))


def reuses_values(flags: Flags, *, gives_values: bool) -> bool:
    """Whether an upgrade keeps the stored values. An empty file of values gives none, like no flag at all."""
    return flags.reuses_values or not (gives_values or flags.is_on("--reset-values"))


def reused_values(history: History, flags: Flags, *, gives_values: bool) -> Json:
    """Returns the stored values that an upgrade keeps."""
    if history.base is None or not reuses_values(flags, gives_values=gives_values):
        return {}
    return history.base.given_values


def reused_defaults(history: History, flags: Flags) -> Json | None:
    """Returns the last chart's defaults, if --reuse-values has an upgrade put them in the place of the new chart's."""
    if history.base is None or flags.is_on("--reset-values") or not flags.is_on("--reuse-values"):
        return None
    return history.base.defaults


def values_of_flags(helm: Helm, flags: Flags, start: Json | None = None) -> Json:
    """Returns what -f, --set and their like make of `start`."""
    flags = helm.with_pipes_held(flags.only(VALUES_FLAGS))
    if not flags.items:
        return start or {}
    # Only Helm knows what its flags mean, so it renders a chart that prints its values.
    echo = Chart(str(write_chart(_ECHO, helm.scratch_folder())), held_values(helm, start) + flags)
    answer = helm.ask(["template", *echo.flags.words, "--", "values", echo.reference])
    if not answer.ok:
        reason = helms_reason(helm, echo, answer)
        raise AdoptError(f"Helm cannot read the values: {reason}", "Correct that file or flag.")
    result: Json = json.loads(base64.b64decode(load_documents(answer.stdout)[0]["values"]))
    return result


def held_values(helm: Helm, *layers: Json | None) -> Flags:
    """Returns flags that give Helm these values, the later over the earlier, with no file on disk."""
    texts = (json.dumps(layer, ensure_ascii=False).encode(errors="replace") for layer in layers if layer)
    return Flags(tuple(Flag("--values", helm.hold(text)) for text in texts))


def _over_stored(own: Json, stored: Json) -> Json:
    """Merges as Helm's CoalesceTables does: a null removes the stored key."""
    merged = {**stored, **own}
    for key in own.keys() & stored.keys():
        if own[key] is None:
            del merged[key]
        elif isinstance(own[key], dict) and isinstance(stored[key], dict):
            merged[key] = _over_stored(own[key], stored[key])
    return merged
