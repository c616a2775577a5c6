"""The launcher, with a stand-in for the product that reports how it was started."""

import json
import re
import shutil
import sys

import pytest

from tests.support import each_helm, installing
from tests.support.site import CHECKOUT, write_script

REPORTER = """
import json, os, sys

def main():
    import typer
    if sys.argv[1:2] == ["__complete"]:
        print("noise", file=sys.stderr)
        print(f"asked-{sys.argv[-1]}\\n:4")
        return 0
    report = {"argv": sys.argv[1:], "parent": os.getppid(), "env": dict(os.environ), "stdin": sys.stdin.read()}
    print(json.dumps(report | {"typer": typer.__file__}))
    return int(os.environ.get("EXIT_CODE", 0))
"""


def copy_with_reporter(folder):
    """The copy does without the Kubernetes client, which takes most of the time of a set-up."""
    installing.copy_checkout(folder)
    shutil.rmtree(folder / "helm_adopt")
    (folder / "helm_adopt/cli").mkdir(parents=True)
    (folder / "helm_adopt/cli/main.py").write_text(REPORTER)
    pins = folder / "requirements.txt"
    pins.write_text(re.sub(r"kubernetes==.*(\n +--hash.*)*", "", pins.read_text()))
    return folder


def link(site, source):
    """Install as Helm does from a folder, but without running the hook."""
    installing.without_plugin(site).plugins.mkdir(parents=True)
    (site.plugins / "helm-adopt").symlink_to(source)
    return source


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return copy_with_reporter(tmp_path_factory.mktemp("shared") / "helm-adopt")


@pytest.fixture
def environment(site, shared):
    """The built environment of a plugin that the site has installed."""
    link(site, shared)
    site.adopt()
    return shared / ".venv-plugin/env"


@pytest.fixture
def fresh(site):
    return link(site, copy_with_reporter(site.root / "helm-adopt"))


def test_arguments_input_and_exit_code_pass_through(site, environment):
    result = site.adopt("a b", "*", "$HOME", input="piped", env={"EXIT_CODE": "3"}, expect=3)
    assert (result.json()["argv"], result.json()["stdin"]) == (["a b", "*", "$HOME"], "piped")


def test_helm_is_the_parent_process(site, environment):
    helm = site.start("adopt")
    assert json.loads(helm.communicate()[0])["parent"] == helm.pid


def test_nothing_is_imported_from_the_working_folder_or_pythonpath(site, environment):
    for module in ("typer", "helm_adopt", "json", "sitecustomize"):
        (site.folder / f"{module}.py").write_text("raise SystemExit('imported from the working folder')")
    result = site.adopt(env={"PYTHONPATH": site.folder, "PYTHONHOME": site.folder})
    assert result.json()["typer"].endswith("site-packages/typer/__init__.py")
    assert result.stderr == ""


@each_helm
def test_completion_reaches_the_product_without_its_stderr(site, environment):
    assert site.helm("__complete", "adopt", "wor").stdout.splitlines() == ["asked-wor", ":4"]


def test_completion_never_sets_up(site, fresh):
    assert site.run(fresh / "plugin.complete", "wor").output == ""
    assert not (fresh / ".venv-plugin").exists()


def lose_interpreter(environment):
    (environment / "bin/python").unlink()
    (environment / "bin/python").symlink_to(environment / "gone")


def stop_half_way(environment):
    (environment / "inventory").unlink()


def lose_package(environment):
    shutil.rmtree(next(environment.glob("lib/*/site-packages/urllib3")))


@pytest.mark.parametrize("damage", [lose_interpreter, stop_half_way, lose_package])
def test_a_broken_environment_is_built_again_unnoticed_by_the_product(site, environment, damage):
    del site.env["LANG"]
    before = site.adopt("x", input="piped")
    damage(environment)
    after = site.adopt("x", input="piped")
    assert (before.stderr, after.stderr.count("Setting up")) == ("", 1)
    assert after.json()["stdin"] == "piped"
    assert after.json()["env"] == before.json()["env"]
    changed = {name for name, value in after.json()["env"].items() if site.env.get(name) != value}
    assert {name for name in changed if not name.startswith("HELM_")} <= {"PWD", "OLDPWD", "SHLVL", "_"}
    site.run(environment / "bin/python", "-c", "import urllib3")


def test_two_first_runs_at_once_build_once(site, fresh):
    runs = [site.start("adopt", word) for word in ("a", "b")]
    outputs = [run.communicate() for run in runs]
    assert [json.loads(stdout)["argv"] for stdout, _ in outputs] == [["a"], ["b"]]
    assert sum(stderr.count("Setting up") for _, stderr in outputs) == 1


def test_a_plugin_folder_that_cannot_be_written_uses_the_cache_until_uninstalled(site, fresh):
    (fresh / ".venv-plugin").touch()  # in the way even of root, whom permissions would not stop
    cache = site.home / ".cache/helm-adopt/.venv-plugin"
    stuck = site.adopt(env={"XDG_CACHE_HOME": fresh / ".venv-plugin"}, expect=1)
    assert "Set XDG_CACHE_HOME to a folder that can be written" in stuck.stderr

    assert site.adopt().json()["typer"].startswith(str(cache))
    assert site.adopt().stderr == ""
    site.helm("plugin", "uninstall", "adopt")
    assert not cache.exists()


def add_old_python(site):
    pretend = "import sys; sys.version_info = (3, 8, 18); exec(sys.argv[-1])"
    write_script(site.bin / "python3", f'exec "{sys.executable}" -c "{pretend}" "$@"')


def test_beside_an_old_python_uv_provides_a_newer_one(site, fresh):
    add_old_python(site)
    env = {"PATH": site.bin, "HELM_ADOPT_PYTHON": None, "UV_PYTHON_DOWNLOADS": "never"}
    # uv is shown a Python that PATH lacks, as its own downloads are.
    (site.folder / "python3").symlink_to(sys.executable)
    uv = (site.bin / "uv").resolve()
    (site.bin / "uv").unlink()
    write_script(site.bin / "uv", f'PATH="{site.folder}" exec "{uv}" "$@"')

    assert site.run(fresh / "scripts/plugin/launch", "x", env=env).json()["argv"] == ["x"]


def test_a_package_with_another_hash_is_not_installed(site, fresh):
    pins = fresh / "requirements.txt"
    pins.write_text(re.search(r"^typer==\S+", pins.read_text(), re.M)[0] + f" --hash=sha256:{'0' * 64}\n")
    said = site.adopt(expect=1).stderr
    assert "Hash mismatch" in said and "could not install the packages" in said


def test_windows_gets_one_line_that_points_to_wsl(site, fresh):
    pretend = "import sys; sys.platform = 'win32'; import helm_adopt.cli.main"
    by_pip = site.run(sys.executable, "-c", pretend, env={"PYTHONPATH": CHECKOUT}, expect=1)
    by_helm = site.run(fresh / "scripts/plugin/set-up", env={"OS": "Windows_NT"}, expect=1)
    assert by_pip.stderr == by_helm.stderr
    assert "WSL" in by_pip.stderr and by_pip.stderr.count("\n") == 1


@pytest.mark.parametrize(
    ("old", "named", "cause"),
    [
        (False, None, "there is none on PATH"),
        (True, None, "python3 is 3.8"),
        (True, "nope", "nope is not a working Python 3"),
    ],
)
def test_a_missing_or_old_python_gets_one_sentence(site, fresh, old, named, cause):
    if old:
        add_old_python(site)
    (site.bin / "uv").unlink()
    env = {"PATH": site.bin, "HELM_ADOPT_PYTHON": named}
    result = site.run(fresh / "scripts/plugin/launch", "--help", env=env, expect=1)
    assert result.stdout == ""
    assert result.stderr == (
        f"Error: helm adopt needs Python 3.10 or later and {cause}: install one, or name it in HELM_ADOPT_PYTHON.\n"
    )
