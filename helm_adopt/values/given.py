"""The values that a search starts from."""

from __future__ import annotations

import base64
import json
import re
from pathlib import Path

from helm_adopt.go_yaml.load import load_documents
from helm_adopt.helm.binary import Helm
from helm_adopt.helm.flags import VALUES_FLAGS
from helm_adopt.helm.records.record import History
from helm_adopt.helm.render import Chart
from helm_adopt.model.errors import AdoptError
from helm_adopt.model.refs import Json
from helm_adopt.model.secrets import Redactor
from helm_adopt.values.trees import overlaid

_ECHO = {
    "Chart.yaml": "apiVersion: v2\nname: values\nversion: 0.0.0\n",
    "templates/values.yaml": "values: {{ toJson .Values | b64enc }}\n",
}


def given_values(helm: Helm, history: History, chart: Chart, earlier: Json, scratch: Path) -> Json:
    """Merges the release's values where a flag reuses them, those of the file, and those of -f and --set."""
    reuses = chart.flags.is_on("--reuse-values") or chart.flags.is_on("--reset-then-reuse-values")
    stored = history.base.payload.get("config") if reuses and history.base else None
    values: Json = overlaid(stored or {}, earlier)
    flags = helm.with_pipes_held(chart.flags.only(VALUES_FLAGS))
    if not flags.items:
        return values
    # Only Helm knows what its flags mean, so it renders a chart that prints its values.
    for name, text in _ECHO.items():
        (scratch / "echo" / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "echo" / name).write_text(text)
    start = helm.hold(json.dumps(values, ensure_ascii=False).encode(errors="replace"))
    answer = helm.ask(["template", f"--values={start}", *flags.words, "--", "values", str(scratch / "echo")])
    if not answer.ok:
        secrets = Redactor(re.split(r'[,={}"\[\]]', flag.value or "") for flag in flags if flag.is_secret)
        said = secrets.redact(answer.stderr.rpartition("Error: ")[2].strip()).partition("map[")[0]
        raise AdoptError(f"Helm cannot read the values: {said[:2000]}", "Correct that file or flag.")
    result: Json = json.loads(base64.b64decode(load_documents(answer.stdout)[0]["values"]))
    return result
