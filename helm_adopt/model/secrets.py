"""Which values must not be shown, and how to keep them out of text that others wrote."""

from __future__ import annotations

import base64
import json
import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any
from urllib.parse import quote_plus

from helm_adopt.model.objects import FieldPath, strings_in, value_at
from helm_adopt.model.refs import Json, Ref

MASK = "(hidden)"
RECORD_PREFIX = "sh.helm.release.v1."

# Deployers keep a copy of the whole object in these, a Secret's data included.
COPY_ANNOTATIONS = frozenset(
    {
        "kubectl.kubernetes.io/last-applied-configuration",
        "kapp.k14s.io/original",
        "kapp.k14s.io/original-diff",
        "objectset.rio.cattle.io/applied",
        "banzaicloud.com/last-applied",
    }
)

_SHORTEST_SEARCHED = 6  # a shorter value would match ordinary words and numbers
_LONGEST_ESCAPED = 200  # a longer value is a file, and slow to escape for a URL

# Names are matched in snake case, so `dbPass`, `DB_PASS` and `db.pass` are one.
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+")
_CREDENTIAL_NAME = re.compile(
    r"""passw(or)?d | pass_?phrase | (token|secret|credential)s?(?![a-z]) | (?<![a-z])(pass|pwd|pw|creds)(?![a-z])
    | (api|private|secret)_?key | (require|root|admin|user|db|store|key|bind|ssh)(pass|pwd|pw)$ | erlang_cookie
    | (access|account|app|auth|encryption|fernet|licen[cs]e|master|session|shared|signing)_?keys?$
    | (integration|logged_in|nonce|routing|service)_?key$ | (auth|logged_in|nonce)_salt$
    | auth(orization)?$ | client_key_data$""",
    re.VERBOSE,
)
_ABOUT_A_CREDENTIAL = re.compile(
    r"""(name|namespace|file|path|dir|ur[il]|endpoint|ttl|class|type|header)s?$ | (cgi|uwsgi|grpc)_pass$
    | _(refs?|id_ref|age|audience|days|duration|enabled|encryption|env|expir[a-z]+|field|host|image|interval|issuer
        |length|lifetime|method|mode|policy|port|provider|seconds|sh|size|store|timeout|user|version)$
    | (?<![a-z])(max|min|num)_.*tokens$""",
    re.VERBOSE,
)
_ALSO_UNLOCKS = re.compile(r"(?i)(^|[-_.])(key|salt|seed|cookie|pin)$")
# These name a Secret, one of its keys or a route, if their value is such a name.
_REFERENCE = re.compile(
    r"existing|(password|routing|service|token)_key$|(^|_)(ca|certs?|certificate|credentials|pull|ssl|tls)_secrets?$"
)
_OBJECT_NAME = re.compile(r"[a-z]+([-._]([a-z0-9]+|[*#]))*")
_SCHEME = r"(?:(?i:bearer|basic|token|apikey)[ ]+)?"
# What stands in a credential's place and is none. Every repeat is bounded, as it is tried all along a text.
_NO_CREDENTIAL = re.compile(
    rf"""\\?["']?{_SCHEME}(?:
      (?: (?i:true|false|yes|no|on|off|null|nil|none|enabled|disabled|required|optional|basic|ldap|oidc|md5|trust)
        | \d{{1,2}} | \d{{1,4}}(?:ms|[smhd]) | ~ | \[\] | ""|''  # a switch, a small number, a duration, or nothing
      )(?=\\?["']?(?: [ \t]{{0,80}}(?:\r?\n|\Z) | [ \t]{{1,80}}(?:\#|--|[\w.]{{1,80}}=)
                    | [,;&}}](?:[\s"'}}]|\Z|\w{{1,80}}=) ))
    | (?: \$[A-Z_][A-Z0-9_]{{0,80}} | \$[a-z]{{1,40}}[._][A-Za-z._]{{1,80}} | \$\{{(?:env:)?[\w.]{{1,80}}(?::[-?]?)?\}}
        | \$\([^\n)]{{1,200}}\) | \$__\w{{1,9}}\{{[^\n}}]{{1,200}}\}} | \{{\{{[^\n}}]{{1,200}}\}}\}}
        | (?:file:/{{0,2}}|\.{{0,2}})/[a-z][a-z._-]{{0,80}}(?:/[\w./-]{{0,200}})? | https?://[\w.:/-]{{1,200}}
        | <[A-Za-z _-]{{1,80}}> | \(hidden\)  # a variable, a template, a path, an address or a placeholder
      )(?=[\s"'\\,;&@<}}]|\Z)
    ) | \{{(?:[\s"'}}]|\w{{1,80}}:[ ]) | (?:Required|Invalid)[ ]value | Forbidden: | expected[ ]\w{{1,20}},[ ]got
    | os\.(?:environ|getenv)""",
    re.VERBOSE,
)
# A name and what leads up to its value, in YAML, JSON, INI, XML, a URL's query, a command line or a server's message.
_SETTING = re.compile(
    rf"""(?<![\w.-])(?<!kind[ ])(?P<name>[\w.-]{{2,100}})(?![\w.-])(?:
      (?P<assigned>(?:\\?["']\]?)?(?:,?\s{{1,80}}\\?["']?value\\?["']?|,\\?"value\\?")?[ \t]{{0,80}}(?:=>|:=|=(?!=)|:)
        [ \t]{{0,80}}(?:(?:Invalid|Unsupported)[ ]value:[ ])?){_SCHEME}
    | (?P<argument>["'][ ]{{0,9}},[ ]{{0,9}})(?=["']) | (?P<sibling></(?:name|key)>\s{{0,80}}<(?:value|string)>)
    | (?P<element>>)(?:<!\[CDATA\[|(?=[^<]{{1,500}}</)) | [ \t]{{1,80}}(?![\s=:-]) )""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""\\"(.*?)(?:\\"|$)|"{3}((?s:.*?))(?:"{3}|\Z)|"((?:\\.|[^"\\\n])*)|'((?:''|[^'\n])*)""", re.M)
_BLOCK = re.compile(r"[|>][-+\d]{0,2}[ \t]*(?:\r?\n)+([ \t]+)(.*(?:[\r\n]+\1.*)*)")
_ITEM = re.compile(r"""\r?\n[ \t]{0,80}- +(?![\w.-]{1,100}:\s)["']?([^\r\n]*[^\s"'])["']? *""")
_NEXT_LINE = re.compile(r"""(?<=:)[ ]*\r?\n[ \t]{1,80}["']?([^\s:#"'-][^\s:"']*)["']?[ ]*(?=\r?\n|\Z)""")
_CALL = re.compile(r"""\w\( ?["']\Z""")
_LINE_START = re.compile(r"""\n[ \t]*(?:[-#][ \t]*|export )?["']?\Z""")
_LAST_WORD = re.compile(r"""(?:"[^\n]{0,500}"|'[^\n]{0,500}'|\S{1,5000});?[ \t]{0,80}(?:#|\r?$)""", re.MULTILINE)
_TAG_OR_PORT = re.compile(r"(?:v?\d{1,5}(?:\.\d{1,5}){0,3}|latest|sha256)(?!\w)")
# How far a value without quotes reaches, by the character before its name.
_REST_OF_LINE, _WORD = re.compile(r"[^\r\n]*"), re.compile(r"\[[^\]\n]{0,5000}\]|\S*")
_REACH = {
    **dict.fromkeys("?&", re.compile(r"""[^\s&"]*""")),
    **{quote: re.compile(rf"[^\r\n{quote}]*") for quote in "\"'"},
    ";": re.compile(r"""[^\r\n;"]*"""),
    "<": re.compile(r"(?<=CDATA\[).*?(?=\]\]>|$)|[^<]*"),
}
_ARGUMENTS = r"(?:[^\n|;&]|(?<=\\)\n|(?<=\\\r)\n){0,200}?"
_ARGUMENT = r"""["']?(?!\$\()((?<=')[^'\n]+|(?<=")[^"\n]+|[^\s"']+)"""
# Credentials that need no name. Each is the first group of a pattern that starts with text that is quick to find.
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"PRIVATE KEY(?: BLOCK)?-----\s*((?s:.*?))(?:\r?\n[ \t]{0,80})?(?=-----END|\Z)",
        r"(LS0tLS1CRUdJTi[\w+/]{0,16}(?:UFJJVkFURSBLRV|BSSVZBVEUgS0VZ|QUklWQVRFIEtFW)[\w+/=]*)",  # that, in base64
        r"""//[^/\s:@]{0,200}:(?!\d{1,5}[/?,])((?=([^\s@"]{1,500}))\2(?:@[^\s@/"]{0,100}){0,3})(?=@)""",
        r"//(\w{20,200})@",
        r"(?:dsn|DSN)[\"']?[ ]?[:=][ ]?[\"']?https?://(\w{1,200})@",
        r":(?<=\w:)(?!//)([^\s:]{1,200})@(?:tcp|unix)\(",
        r"oracle:thin:\w{1,80}/([^\s@]{1,200})@",
        r"B(?:earer|asic) +(?![A-Z]?[a-z]{1,15}\b(?![-=+/]))([\w.~+/=-]{8,})",
        r"(eyJ(?<![\w-]eyJ)[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",  # a JWT
        r"((?:gh[opsu]_|github_pat_|glpat-|xox[abp]-|sk_live_|AGE-SECRET-KEY-)[\w-]{16,})",
        r"pull rate limit as (\S+(?: \S+)?)",  # Docker Hub names the user and the token
        r"hooks\.slack\.com/services/([\w/]{16,})",
        r"(?:PASSWORD|password|IDENTIFIED BY|identified by) '([^'\n]{1,200})'",
        r"(?:sentinel auth-pass \S{1,80}|login \S{1,80} password|stats auth) (\S+)",
        r"""curl [^\n]{0,200}?(?:-u|--user) ["']?[^\s:]{1,80}:([^\s"']+)""",
        rf"m(?:(?<![\w/.-]m)|(?<=bin/m))(?:ysql|ariadb)[a-z-]{{0,10}}(?= ){_ARGUMENTS} -p{_ARGUMENT}",
        rf"(?:mongo(?:sh|dump|restore|import|export)|cqlsh)(?= ){_ARGUMENTS} -p +{_ARGUMENT}",
        rf"sqlcmd(?= ){_ARGUMENTS} -P +{_ARGUMENT}",
        rf"-cli(?:(?<=redis-cli)|(?<=valkey-cli)){_ARGUMENTS} -a +{_ARGUMENT}",
        r"(?:user|SETUSER) \S{1,80}(?=[^\n]{0,200} o(?:n|ff)\b)(?: \S{1,80}){0,20}? >(\S+(?: >\S+)*)",  # a Redis ACL
    )
]
_FLAG = re.compile(r"--?[\w.-]+")


def holds_secret_data(ref: Ref) -> bool:
    """Whether this is a Secret, or a release record under either storage driver."""
    return ref.is_secret or ref.name.startswith(RECORD_PREFIX)


def is_schema(ref: Ref, path: FieldPath) -> bool:
    """Whether a field is in a CRD's spec, which describes credentials and holds none."""
    return ref.is_crd and path[:1] == ("spec",)


def is_secret_field(ref: Ref, path: FieldPath, *values: Any) -> bool:
    """Whether a field is hidden whole: a Secret's data, a copy of the object, or one called like DB_PASSWORD."""
    if path[0] in {"data", "stringData"} and holds_secret_data(ref):
        return True
    scalars = () if is_schema(ref, path) else _named_scalars(list(values), _name_at(path))
    return any(not name.startswith("-") and _is_credential(name, text) for name, text in scalars)


@lru_cache(maxsize=4096)
def is_credential_name(name: str) -> bool:
    """Whether a key, a variable or a flag is called like a credential, and not like a setting about one."""
    words = _snake_case(name)
    return bool(_CREDENTIAL_NAME.search(words)) and not _ABOUT_A_CREDENTIAL.search(words)


def is_password(key: str) -> bool:
    """Whether a Secret's key or a variable is called like something without which data may not open."""
    return is_credential_name(key) or bool(_ALSO_UNLOCKS.search(key))


def passwords_in(given: Any, defaults: Any) -> Iterator[str]:
    """Yields the credentials among a chart's values.

    A default such as "postgres" is left out, if it is a word that the values also use for something else.
    """
    yield from credentials_in(given)
    found = set(credentials_in(defaults))
    words = {each for each in found if re.fullmatch("[a-z_-]+", each)}
    others = str(masked([given, defaults])).lower() if words else ""
    yield from found - {each for each in words if each in others or is_credential_name(each)}


def credentials_in(value: Any, path: FieldPath = ()) -> Iterator[str]:
    """Yields what `masked` hides in a value. `path` is where the value stands, since that may name it."""
    for name, text in _named_scalars(value, _name_at(path)):
        yield from [text] if _is_credential(name, text) else (text[start:end] for start, end in _spans(text))


def masked(value: Any, name: str = "") -> Any:
    """Returns a value less its credentials: whole fields, and those in URLs, flags and the lines of a config file."""
    if isinstance(value, dict | list):
        parts = {key: masked(part, its_name) for key, its_name, part in _named_parts(value, name)}
        return parts if isinstance(value, dict) else list(parts.values())
    if value is None or _is_credential(name, str(value)):
        return value if value is None else MASK
    if not isinstance(value, str):
        return value
    edges = [0, *(edge for span in _spans(value) for edge in span), len(value)]
    return MASK.join(value[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _snake_case(name: str) -> str:
    return _WORD_BREAK.sub("_", name.rpartition("/")[2]).strip("_").lower()


def _name_at(path: FieldPath) -> str:
    """Returns a field's key or, for `env[name=X].value`, X."""
    is_named = len(path) > 1 and path[-1] == "value"
    return path[-2].removesuffix("]").rpartition("=")[2] if is_named else "".join(path[-1:])


def _named_parts(value: Json | list[Any], name: str) -> Iterator[tuple[Any, str, Any]]:
    """Yields each part with its key or index, and the name that it goes by: its key, its variable or its flag."""
    if isinstance(value, dict):
        own = str(value.get("name") or value.get("key") or name)
        yield from ((key, own if key == "value" else str(key), part) for key, part in value.items())
        return
    passwords = _passwords_of_command(value)
    for index, (before, item) in enumerate(zip([None, *value], value, strict=False)):
        follows_flag = isinstance(before, str) and _FLAG.fullmatch(before) and not str(item).startswith("-")
        yield index, "--password" if index in passwords else str(before) if follows_flag else name, item


def _passwords_of_command(words: list[Any]) -> set[int]:
    """Returns the places of the words that are credentials only when the list is read as one command line."""
    if not (all(isinstance(each, str) for each in words) and any(each.startswith("-") for each in words)):
        return set()
    ends = list(accumulate(len(each) + 1 for each in words))
    places = (bisect(ends, start) for start, _ in _shaped(" ".join(words)))
    return {index for index in places if not _spans(words[index])}


def _named_scalars(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for _, its_name, part in _named_parts(value, name):
            yield from _named_scalars(part, its_name)
    elif value is not None:
        yield name, str(value)


def _is_credential(name: str, text: str) -> bool:
    if name in COPY_ANNOTATIONS:
        return True
    if not is_credential_name(name) or not (text := text.strip()) or _NO_CREDENTIAL.fullmatch(text):
        return False
    return not (_REFERENCE.search(_snake_case(name)) and _OBJECT_NAME.fullmatch(text))


def _spans(text: str) -> list[tuple[int, int]]:
    """Returns where a text has credentials, in order and without overlaps."""
    spans: list[tuple[int, int]] = []
    for start, end in sorted([*_shaped(text), *_settings(text)]):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        elif start < end:
            spans.append((start, end))
    return spans


def _shaped(text: str) -> Iterator[tuple[int, int]]:
    spans = (match.span(1) for shape in _SHAPES for match in shape.finditer(text))
    return (span for span in spans if not _NO_CREDENTIAL.fullmatch(text, *span))


def _settings(text: str) -> Iterator[tuple[int, int]]:
    """Yields where the values are of the settings that are called like credentials."""
    position = 0
    while setting := _SETTING.search(text, position):
        position = setting.end("name")
        if is_credential_name(setting["name"]) and (span := _value_of(setting, text)):
            position = span[1]
            if _is_credential(setting["name"], text[span[0] : span[1]]):
                yield span
            while span[0] == span[1] and (item := _ITEM.match(text, position) or _NEXT_LINE.match(text, position)):
                position = item.end()
                if _is_credential(setting["name"], item[1]):
                    yield item.span(1)


def _value_of(setting: re.Match[str], text: str) -> tuple[int, int] | None:
    (start, at), name = setting.span(), setting["name"]
    before = ("\n" if start <= 100 else "") + text[max(0, start - 100) : start]
    starts_line = bool(_LINE_START.search(before))
    if setting["sibling"]:  # <name>NAME</name><value>
        return (_REACH["<"].match(text, at) or setting).span()
    if setting["argument"]:  # define('NAME', 'value')
        is_setting = bool(_CALL.search(before))
    elif setting["element"]:
        is_setting = before.endswith("<")
    elif setting["assigned"]:  # with a bare colon, it may be an image, a host or an ARN
        is_setting = setting["assigned"] != ":" or not (before[-1] in "/:@" or _TAG_OR_PORT.match(text, at))
    else:  # a flag, or a directive such as `requirepass x`, and not a sentence
        is_directive = (starts_line and "#" not in before[-2:]) or before.lower().endswith("header ")
        is_setting = name.startswith("-") or (is_directive and bool(_LAST_WORD.match(text, at)))
    if not is_setting or _NO_CREDENTIAL.match(text, at):
        return None
    if value := _QUOTED.match(text, at) or _BLOCK.match(text, at):
        return value.span(value.lastindex or 0)
    is_flag = name.startswith("-") and (start > 0 or not setting["assigned"])
    is_quoted_name = (setting["assigned"] or "").startswith(('"', "'", "\\"))
    reach = _REACH.get("" if is_quoted_name else before[-1], _REST_OF_LINE if starts_line and not is_flag else _WORD)
    return (reach.match(text, at) or setting).span()


def values_in(secret: Json) -> Iterator[str]:
    """Yields the values of a Secret's body, both as stored and as plain text."""
    for value in _scalars(secret.get("stringData")):
        yield value
        yield base64.b64encode(value.encode(errors="replace")).decode()
    for value in _scalars(secret.get("data")):
        yield value
        yield plain_text(value)
    for key in COPY_ANNOTATIONS:
        yield from strings_in(value_at(secret, ("metadata", "annotations", key)))


def plain_text(stored: str) -> str:
    """Decodes a value of a Secret's `data`. One that is not text gives the empty string."""
    try:
        return base64.b64decode(stored).decode()
    except ValueError:
        return ""


def _scalars(values: Any) -> Iterator[str]:
    """Yields a map's values as text.

    An unquoted password of digits is a number, which Go may print with an exponent.
    """
    for value in values.values() if isinstance(values, dict) else (values,):
        if isinstance(value, int | float) and not isinstance(value, bool):
            yield from (str(value), re.sub(r"\.?0*e", "e", f"{value:.14e}"))
        yield from strings_in(value)


def replaced_keys(secret: Json, later: Json) -> list[str]:
    """Returns the keys of a live Secret whose values a later body of it replaces or lacks."""
    data = later.get("data") or {}
    return [key for key, value in (secret.get("data") or {}).items() if value and data.get(key) != value]


def stored_data(secret: Json) -> dict[str, str]:
    """Returns the `data` that the server makes of a rendered Secret's `data` and `stringData`."""
    data, plain = (part if isinstance(part := secret.get(key), dict) else {} for key in ("data", "stringData"))
    encoded = {key: base64.b64encode(str(text or "").encode(errors="replace")).decode() for key, text in plain.items()}
    return {**{key: "".join(str(value or "").split()) for key, value in data.items()}, **encoded}


def with_plain_data(body: Json) -> Json:
    """Returns a Secret with its `data` and `stringData` as one map of plain text, and any other object as it is."""
    if (body["apiVersion"], body["kind"]) != ("v1", "Secret"):
        return body
    data = stored_data(body)
    for key, value in data.items():
        with suppress(ValueError):
            data[key] = base64.b64decode(value, validate=True).decode()
    return {**{key: value for key, value in body.items() if key != "stringData"}, "data": data}


def _encodings(text: str) -> Iterator[str]:
    """Yields what `quote`, `toJson`, `urlquery` and `b64enc` make of a text, alone or as part of a longer one."""
    yield (quoted := json.dumps(text)[1:-1])
    if len(text) >= _SHORTEST_SEARCHED:
        yield (as_in_go := re.sub("[&<>]", lambda match: f"\\u{ord(match[0]):04x}", quoted))
        yield (in_url := quote_plus(text, errors="replace") if len(text) <= _LONGEST_ESCAPED else text)
        for raw in (each.encode(errors="replace") for each in {text, as_in_go, in_url}):
            # Base64 takes three bytes at a time, and the text may start at any of them.
            parts = (raw[start : len(raw) - (len(raw) - start) % 3] for start in range(3))
            yield from (base64.b64encode(each).decode() for each in (raw, *parts))


class Redactor:
    """Knows secret values, and finds them where a chart or a server has repeated them."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        self._plain = {text.strip() for value in values for text in strings_in(value)}
        texts = self._plain | {each for text in self._plain for each in _encodings(text)}
        # By their beginnings, so that a search takes no longer for thousands of values.
        self._values = frozenset(text for text in texts if len(text) >= _SHORTEST_SEARCHED)
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for text in self._values:
            self._lengths[text[:_SHORTEST_SEARCHED]].add(len(text))

    def finds(self, value: Any) -> bool:
        return any(any(self._found_in(text)) for text in strings_in(value))

    def redact(self, text: str) -> str:
        for secret in sorted(set(self._found_in(text)), key=len, reverse=True):
            if secret in self._plain:
                text = text.replace(secret, MASK)
            elif secret in text:
                edge = "[A-Za-z0-9+/]{0,4}"  # in base64, the first and last bytes
                text = re.sub(f"{edge}{re.escape(secret)}{edge}", MASK, text)
        return text

    def _found_in(self, text: str) -> Iterator[str]:
        for at in range(len(text) - _SHORTEST_SEARCHED + 1 if self._lengths else 0):
            for length in self._lengths.get(text[at : at + _SHORTEST_SEARCHED], ()):
                if text[at : at + length] in self._values:
                    yield text[at : at + length]
