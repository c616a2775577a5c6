"""Writes YAML with ruamel.yaml, spelling each string so that Helm and other readers read it back the same."""

from __future__ import annotations

import io
import re
import sys
from functools import cache
from typing import Any

from helm_adopt.go_yaml.scalars import plain_value
from helm_adopt.model.errors import AdoptError

# Stock ruamel.yaml leaves `y`, `off` and `12:30:45` unquoted, which YAML 1.1 readers take for other types.
_SAFE_PLAIN = re.compile(r"(?:[A-Za-z_/]|--?[A-Za-z])[A-Za-z0-9_./@=+,()*': -]*(?<![: ])")
# Helm trims the white space around a document, which would change a block that starts or ends with some.
_UNFIT_FOR_BLOCK = re.compile(r"\A\s|\s\n\Z|[^\S\n]\Z")


def dump_yaml(value: Any) -> str:
    from ruamel.yaml import YAML

    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer = _representer()
    yaml.default_flow_style, yaml.width = False, sys.maxsize
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(mapping=2, sequence=4, offset=2)
    try:
        yaml.dump(value, text)
    except RecursionError:
        raise AdoptError("a value is nested too deeply to write as YAML", "Use -o json.") from None
    return text.getvalue()


@cache
def _representer() -> Any:
    from ruamel.yaml.representer import SafeRepresenter

    class Representer(SafeRepresenter):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    Representer.add_multi_representer(str, _represent_text)
    Representer.add_representer(str, _represent_text)
    Representer.add_representer(float, _represent_float)
    return Representer


def _represent_text(representer: Any, text: str) -> Any:
    text = text.encode(errors="surrogatepass").decode(errors="replace")
    if _SAFE_PLAIN.fullmatch(text) and plain_value(text.lower()) == text.lower() and ": " not in text:
        style = None
    else:
        fits_block = "\n" in text and re.sub("[\n\t]", "", text).isprintable() and not _UNFIT_FOR_BLOCK.search(text)
        style = "|" if fits_block else '"'
    return representer.represent_scalar("tag:yaml.org,2002:str", text, style)


def _represent_float(representer: Any, number: float) -> Any:
    text = repr(number)  # YAML 1.1 needs a point
    return representer.represent_scalar("tag:yaml.org,2002:float", text if "." in text else text.replace("e", ".0e"))
