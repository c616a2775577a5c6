"""One test's own corner of a cluster and of the disk, and the commands that a user would run there."""

import contextlib
import itertools
import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import yaml

from tests.support import binaries, processes, quick_helm, warm
from tests.support.api import ApiError
from tests.support.control_plane import GO_SETTINGS

CHECKOUT = Path(__file__).resolve().parents[2]
COMMANDS = {"helm-adopt": "main", "kubectl-adopt": "kubectl_main", "kubectl_complete-adopt": "kubectl_complete"}


class Site:
    """Commands take `expect` (an exit code, or None for any), `input`, `cwd`, `timeout` and `env`.

    `env` adds to `site.env`; a value of None removes a variable. On PATH are this site's `helm` and `kubectl`,
    and `helm-adopt` and `kubectl-adopt`, which like the plugin run the checkout with the tests' own Python.

    Unless it has a `plain_helm`, it takes the short cuts of `quick_helm.py`.
    """

    def __init__(self, control_plane, folder, helm_version=binaries.DEFAULT_HELM, warm_plugin=None, plain_helm=True):
        self._warm, self._plain_helm = {warm.VARIABLE: warm_plugin}, plain_helm
        self.control_plane, self.root = control_plane, Path(folder)
        self.folder, self.home, self.bin = (self.root / name for name in ("work", "home", "bin"))
        self.state_dir, self.plugins = self.root / "state", self.root / "plugins"
        for made in (self.folder, self.home, self.bin, self.plugins / "adopt", self.root / "tmp"):
            made.mkdir(parents=True)
        self._suffix, self._numbers, self._started = secrets.token_hex(3), itertools.count(1), []
        self.namespace = self.new_namespace()
        self.kubeconfig = control_plane.write_kubeconfig(self.root / "kubeconfig", self.namespace)
        self.env = {
            "PATH": os.pathsep.join([str(self.bin), os.environ["PATH"]]),
            "HOME": str(self.home),
            "TMPDIR": str(self.root / "tmp"),
            "LANG": "C.UTF-8",
            "KUBECONFIG": str(self.kubeconfig),
            "HELM_CACHE_HOME": str(self.home / "helm/cache"),
            "HELM_CONFIG_HOME": str(self.home / "helm/config"),
            "HELM_DATA_HOME": str(self.home / "helm/data"),
            "HELM_PLUGINS": str(self.plugins),
            "HELM_ADOPT_STATE_DIR": str(self.state_dir),
            **GO_SETTINGS,
        }
        self.first_env = dict(self.env)
        self.use_helm(helm_version)
        (self.bin / "kubectl").symlink_to(binaries.kubectl())
        self._link_checkout()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            processes.kill_group(process)
            with contextlib.suppress(BrokenPipeError):
                process.__exit__(None, None, None)

    def start_cold(self):
        """From now on every command starts a new Python, as a user's does."""
        self._warm = {}

    def use_helm(self, version):
        self.helm_version, self.helm4 = version, version.startswith("4.")
        self.atomic = "--rollback-on-failure" if self.helm4 else "--atomic"
        (self.bin / "helm").unlink(missing_ok=True)
        is_validated_by_helm = version == "3.9" or self.control_plane.version == "1.21"
        self._is_quick = not (self._plain_helm or is_validated_by_helm)
        if self._is_quick:
            write_script(self.bin / "helm", quick_helm.script(self), shutil.which("bash"))
        else:
            (self.bin / "helm").symlink_to(binaries.helm(version))

    def run(self, *argv, env=None, cwd=None, **options):
        __tracebackhide__ = True
        return processes.run(argv, env=self._environment(self._warm | (env or {})), cwd=cwd or self.folder, **options)

    def shell(self, command, **options):
        """Run a line as a user would paste it."""
        __tracebackhide__ = True
        return self.run("sh", "-c", command, **options)

    def helm(self, *args, **options):
        __tracebackhide__ = True
        return self.run("helm", *args, **options)

    def kubectl(self, *args, **options):
        __tracebackhide__ = True
        return self.run("kubectl", *args, **options)

    def adopt(self, *args, env=None, **options):
        __tracebackhide__ = True
        whole = self._environment(self._warm | (env or {}))
        if self._is_quick and warm.VARIABLE in whole and (added := quick_helm.plugin_variables(self, args, whole)):
            result = self.run(self.plugins / "adopt/run", *args, env=(env or {}) | added, **options)
            return replace(result, argv=("helm", "adopt", *result.argv[1:]))
        return self.helm("adopt", *args, env=env, **options)

    def adopt_json(self, *args, **options):
        __tracebackhide__ = True
        return self.adopt(*args, "-o", "json", **options).json()

    def on_terminal(self, *args, env=None, cwd=None, **options):
        """`helm adopt` on a terminal; see `processes.run_on_terminal` for `answers`."""
        __tracebackhide__ = True
        env = self._environment({"TERM": "xterm", **(env or {})})
        return processes.run_on_terminal(["helm", "adopt", *args], env=env, cwd=cwd or self.folder, **options)

    def start(self, *helm_args, env=None, cwd=None, warm=False, **options):
        """Start Helm in a session of its own, with text pipes. Signal it with `os.killpg(process.pid, ...)`.

        Of all signals, only SIGKILL reaches a `warm` plugin.
        """
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            ["helm", *map(str, helm_args)],
            env=self._environment((self._warm if warm else {}) | (env or {})),
            cwd=cwd or self.folder,
            start_new_session=True,
            **pipes | options,
        )
        self._started.append(process)
        return process

    def api(self, method, path, body=None, content_type=None, query=None):
        return self.control_plane.api(method, path, body, content_type, query)

    def path(self, reference, namespace=None):
        """The URL path of "secret/x", or of the collection "secrets", for use with `api`."""
        return self.control_plane.api.path(reference, namespace or self.namespace)

    def apply(self, *documents, namespace=None, flags=()):
        """`kubectl apply` objects or YAML text, and wait until any CustomResourceDefinition among them is served."""
        __tracebackhide__ = True
        scope = ["--namespace", namespace] if namespace else []
        text = "\n---\n".join(map(_as_yaml, documents))
        result = self.kubectl("apply", "--validate=false", "-f", "-", *scope, *flags, input=text)
        for line in result.stdout.splitlines():
            if line.startswith("customresourcedefinition."):
                self._wait_until_served(self.get(line.split()[0]))
        return result

    def create(self, *objects, namespace=None, manager="kubectl-create"):
        """What `kubectl create` would leave, in a few milliseconds. Returns the last object as stored."""
        for manifest in objects:
            path = self.control_plane.api.collection_of(manifest, namespace or self.namespace)
            stored = self.api("POST", path, manifest, query={"fieldManager": manager})
            if stored["kind"] == "CustomResourceDefinition":
                self._wait_until_served(stored)
        return stored

    def get(self, reference, namespace=None):
        """The live object with its managedFields, or None."""
        path = self.path(reference, namespace)
        try:
            return self.api("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def uid(self, reference, namespace=None):
        found = self.get(reference, namespace)
        assert found, f"{reference} does not exist"
        return found["metadata"]["uid"]

    def revisions(self, release, namespace=None):
        return self.helm("history", release, "-n", namespace or self.namespace, "-o", "json").json()

    def unique(self, name):
        """A name that no other site uses, the same at each call: for cluster-scoped objects and API groups."""
        return f"{name}-{self._suffix}"

    def new_namespace(self):
        name = self.unique(f"ns{next(self._numbers)}")
        self.api("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def kubeconfig_for(self, user, group="users"):
        """The path of a kubeconfig for a user who has no rights until a test binds a role to that name."""
        path = self.root / f"kubeconfig-{next(self._numbers)}"
        credentials = self.control_plane.client_certificate(user, group)
        return self.control_plane.write_kubeconfig(path, self.namespace, credentials)

    def chart(self, *templates, name="app", values=None, files=None):
        """Write a new chart, with one template for each object or text. `files` maps further paths to their content."""
        folder = self.root / f"chart-{next(self._numbers)}" / name
        contents = {
            "Chart.yaml": {"apiVersion": "v2", "name": name, "version": "0.1.0"},
            "values.yaml": values or {},
            **{f"templates/object-{number}.yaml": template for number, template in enumerate(templates, 1)},
            **(files or {}),
        }
        for relative, content in contents.items():
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            (folder / relative).write_text(_as_yaml(content), encoding="utf-8")
        return folder

    def _wait_until_served(self, definition):
        spec = definition["spec"]
        for version in (version["name"] for version in spec["versions"] if version["served"]):
            prefix = f"/apis/{spec['group']}/{version}"
            processes.eventually(
                lambda prefix=prefix: any(
                    resource["name"] == spec["names"]["plural"] for resource in self.api("GET", prefix)["resources"]
                ),
                interval=0.02,
            )

    def _environment(self, additions):
        return {name: str(value) for name, value in (self.env | (additions or {})).items() if value is not None}

    def _link_checkout(self):
        for command, function in COMMANDS.items():
            code = (
                f"import gc, sys; gc.disable(); sys.argv[0] = {command!r}; sys.path.insert(0, {str(CHECKOUT)!r}); "
                f"from helm_adopt.cli.main import {function}; sys.exit({function}())"
            )
            cold = shlex.join([sys.executable, "-I", "-c", code])
            client = shlex.join([sys.executable, "-IS", str(warm.CLIENT), function, command])
            write_script(self.bin / command, f'[ "${warm.VARIABLE}" ] && exec {client} "$@"\nexec {cold} "$@"')
        plugin, command = self.plugins / "adopt", self.bin / "helm-adopt"
        manifest = {"name": "adopt", "version": "0.0.0", "command": "$HELM_PLUGIN_DIR/run"}
        (plugin / "plugin.yaml").write_text(json.dumps(manifest))
        (plugin / "run").symlink_to(command)
        write_script(plugin / "plugin.complete", f'exec {shlex.quote(str(command))} __complete "$@"')


def write_script(path, body, shell="/bin/sh"):
    path.write_text(f"#!{shell}\n{body}\n")
    path.chmod(0o755)
    return path


def _as_yaml(document):
    if isinstance(document, str):
        return document
    return yaml.safe_dump(json.loads(json.dumps(document)), sort_keys=False, width=sys.maxsize)
