"""Spares Helm the work whose outcome is the same each time: starting a plugin, telling its version, reading OpenAPI.

Helm's start alone costs as much as a command of ours. Helm still does each rendering, dry run and deploy.
"""

import json
import re
import shlex
from contextlib import suppress
from pathlib import Path

from tests.support import binaries, processes

# The flag is added behind the product's back, so that its command lines and remedies stay a user's.
# Helm passes its own name to plugins, and only bash can set that.
_SCRIPT = """\
[ "$*" = 'version --template {{{{.Version}}}}' ] && printf %s {version} && exit
case $1 in install | upgrade) set -- "$1" --disable-openapi-validation "${{@:2}}" ;; esac
exec -a "$0" {program} "$@\""""
# Helm finds its -n inside other short flags too, such as -ojson.
_HELMS_FLAG = re.compile(r"-(?!-).*n|--(namespace|debug|kube|qps|burst|registry-|repository-|content-cache|colou?r)")
_READ_BY_HELM = re.compile(r"HELM_(?!ADOPT_|DRIVER$)|XDG_|HOME$|PATH$")
_ANSWERS = {}


def script(site):
    """Returns the body of the site's `helm`."""
    version = _asked_once(site, "version", "--template", "{{.Version}}")
    return _SCRIPT.format(program=shlex.quote(str(binaries.helm(site.helm_version))), version=shlex.quote(version))


def plugin_variables(site, args, env):
    """Returns what Helm would add to `env` for the plugin, or None if a flag or a setting may change that."""
    changed = {name for name, _ in env.items() ^ site.first_env.items()}
    if any(map(_READ_BY_HELM.match, changed)) or any(_HELMS_FLAG.match(str(word)) for word in args):
        return None
    with suppress(KeyError, OSError, TypeError, ValueError):
        config = json.loads(Path(env["KUBECONFIG"]).read_text())
        contexts = [(each["name"], each["context"]["namespace"]) for each in config["contexts"]]
        if contexts == [(config["current-context"], site.namespace)]:
            variables = dict(re.findall(r'(\w+)="(.*)"', _asked_once(site, "env")))
            plugin = {"HELM_PLUGIN_NAME": "adopt", "HELM_PLUGIN_DIR": site.plugins / "adopt"}
            return variables | plugin | {"HELM_BIN": site.bin / "helm"}
    return None


def _asked_once(site, *words):
    """Returns what this Helm printed for the first site that asked, with this site's folder and namespace."""
    argv = (binaries.helm(site.helm_version), *words)
    if argv not in _ANSWERS:
        _ANSWERS[argv] = processes.run(argv, env=site.first_env).stdout, str(site.root), site.namespace
    answer, root, namespace = _ANSWERS[argv]
    return answer.replace(root, str(site.root)).replace(namespace, site.namespace)
