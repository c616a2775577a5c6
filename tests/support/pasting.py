"""Piping Helm's error into doctor, and pasting what it prints."""

import re
import shlex

_COMMAND = re.compile(r": ((?:helm|kubectl) .*)$", re.MULTILINE)


def piped(site, *helm_args, expect=None):
    """What doctor says of this failure, as in the manual: Helm gets -n, and doctor's own namespace is `default`."""
    failed = site.helm(*helm_args, *(() if "-n" in helm_args else ("-n", site.namespace)), expect=1)
    return told(site, failed.output, expect=expect)


def told(site, log, *words, expect=None):
    env = {"KUBECONFIG": site.control_plane.write_kubeconfig(site.root / "kubeconfig-default", "default")}
    said = site.adopt("doctor", "--input", "-", *words, input=log, env=env, expect=expect).stdout
    assert "No problems" not in said and "-n default" not in said, said
    return said


def paste(site, said, *containing, chart="CHART", **options):
    """Runs the first printed command that has all these words."""
    __tracebackhide__ = True
    commands = [each for each in _COMMAND.findall(said) if all(word in each for word in containing)]
    assert commands, said
    return site.shell(commands[0].replace("CHART", shlex.quote(str(chart))), **options)


def assert_works(site, release, chart, namespace=None):
    """Plain Helm can deploy it, and doctor finds nothing."""
    scope = ("-n", namespace or site.namespace)
    site.helm("upgrade", release, chart, *scope)
    codes = {each["code"] for each in site.adopt_json("doctor", release, *scope)["findings"]}
    assert codes <= {"gitops-owner"}, codes
