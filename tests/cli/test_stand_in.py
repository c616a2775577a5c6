"""Where the stand-in sends a command line, and what `--dry-run=VALUE` means."""

import shlex
import shutil

import pytest

from helm_adopt.helm.deploy_command import DeployCommand, split_deploy_flags
from helm_adopt.model.errors import AdoptError
from tests.support import each_helm, processes
from tests.support.objects import claim
from tests.support.site import CHECKOUT, write_script

STAND_IN = CHECKOUT / "helm_adopt/cli/guarded-helm"
INSECURE = "--kube-insecure-skip-tls-verify"


@pytest.mark.parametrize(
    ("given", "guarded"),
    [
        ("upgrade shop chart", "upgrade shop chart"),
        ("-n un un un", "uninstall -n un un"),
        ("--timeout 5m uninstall shop", "uninstall --timeout 5m shop"),
        ("-f list --debug install shop chart", "install -f list --debug shop chart"),
        ("--description '' -nshop --wait=true delete shop", "uninstall --description '' -nshop --wait=true shop"),
        ("--logtostderr rollback shop", "rollback --logtostderr shop"),
        (f"{INSECURE} upgrade shop chart", f"upgrade {INSECURE}=true shop chart"),
        (f"upgrade shop chart {INSECURE} --install", f"upgrade shop chart {INSECURE}=true --install"),
        ("upgrade shop chart --dry-run=", "upgrade shop chart --dry-run="),
        ("upgrade shop chart --dry-run=server", "upgrade shop chart --dry-run=server"),
        ("uninstall shop --wait --description --help", "uninstall shop --wait --description --help"),
        ("upgrade --help", None),
        ("-n install list", None),
        ("template install chart", None),
        ("diff upgrade shop chart", None),
        ("secrets decrypt a.yaml", None),
        ("", None),
    ],
)
def test_which_lines_are_guarded(tmp_path, given, guarded):
    # The stand-in is linked twice, and has no other program than readlink.
    (tmp_path / "linked").symlink_to(STAND_IN)
    (tmp_path / "helm").symlink_to("linked")
    (tmp_path / "real").mkdir()
    (tmp_path / "real/readlink").symlink_to(shutil.which("readlink"))
    write_script(tmp_path / "real/helm", 'printf "%s\\n" "$_HELM_ADOPT_STAND_IN" "$@"')
    env = {"PATH": f"{tmp_path}:{tmp_path}/real"}

    result = processes.run([tmp_path / "helm", *shlex.split(given)], env=env, cwd=tmp_path)

    assert result.stdout.splitlines() == (
        ["1", "adopt", *shlex.split(guarded)] if guarded else ["", *shlex.split(given)]
    )
    assert result.stderr == ""


def add_plugin(site, name):
    (site.plugins / name).mkdir()
    (site.plugins / name / "plugin.yaml").write_text(f"name: {name}\nversion: 1.0.0\ncommand: $HELM_PLUGIN_DIR/run\n")
    write_script(site.plugins / name / "run", 'exec "$HELM_BIN" "$@"')


@each_helm
@pytest.mark.plain_helm
def test_a_plugin_that_runs_helm_is_guarded_but_not_helm_diffs_dry_run(site):
    add_plugin(site, "wrapper")
    add_plugin(site, "diff")
    chart, env = site.chart(claim("data")), {"HELM_ADOPT_REPORT": "report.md"}
    site.helm("install", "shop", chart)

    rendered = site.run(STAND_IN, "wrapper", "diff", "upgrade", "shop", chart, "--dry-run", env=env)
    assert "MANIFEST:" in rendered.stdout and not (site.folder / "report.md").exists()

    assert "[data-spared]" in site.run(STAND_IN, "wrapper", "uninstall", "shop", env=env).stderr
    assert (site.folder / "report.md").read_text().count("### ") == 1


def command(verb, line):
    return DeployCommand(verb, (), split_deploy_flags(verb, line.split(), {}, lambda _: False)[0])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--dry-run", ["--dry-run"]),
        ("--dry-run=false --dry-run=server", ["--dry-run=false", "--dry-run=server"]),
        ("--dry-run --dry-run=none", []),
        ("--dry-run=false", []),
    ],
)
def test_the_last_dry_run_flag_counts(line, words):
    assert (command("upgrade", line).flags.words, command("upgrade", line).is_dry_run) == (words, bool(words))


@pytest.mark.parametrize(
    ("verb", "value"), [*(("upgrade", value) for value in ("", "0", "False", "1", "None", "no")), ("uninstall", "none")]
)
def test_a_dry_run_value_that_some_helm_refuses_is_refused(verb, value):
    with pytest.raises(AdoptError, match="--dry-run"):
        command(verb, f"--dry-run={value}")
