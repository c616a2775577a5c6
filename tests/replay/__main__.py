import argparse
import re
import statistics
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.replay import charts, cluster
from tests.support import ControlPlane, Site, binaries

FINDING = re.compile(r"^\s*(blocked|warning|note) \[([a-z-]+)\]", re.MULTILINE)
SEVERITIES = ("blocked", "warning", "note")
BLOCKED = 3


@dataclass
class Outcome:
    name: str
    label: str
    helm_completes: bool = False
    code: int | None = None  # of the plugin, if it ran
    lines: int = 0
    is_helms_error: bool = False  # the plugin stopped with the error that Helm gives, as for a chart's `fail`
    findings: Counter = field(default_factory=Counter)

    def codes(self, severity):
        found = ((code, count) for (kind, code), count in sorted(self.findings.items()) if kind == severity)
        return ", ".join(code if count == 1 else f"{code} ({count})" for code, count in found)


def replay(site, name, step, options):
    old, new = (
        charts.export(options.folder, step["repository"], step["path"], step[end], site.root / end)
        for end in ("from", "to")
    )
    for file, values in (("old.yaml", step.get("values")), ("new.yaml", step.get("new_values", step.get("values")))):
        (site.folder / file).write_text(yaml.safe_dump(values or {}))
    # No kubelet runs, so Helm would wait for a hook's Job forever. The plugin's dry run does see the hooks.
    site.helm("install", "app", old, "-f", "old.yaml", "--no-hooks")
    cluster.provision(site)
    outcome, upgrade = Outcome(name, step["label"]), ("upgrade", "app", new, "-f", "new.yaml")
    if not options.helm_only:
        plan = site.adopt(*upgrade, "--dry-run", expect=None)
        (options.output / f"{name}.txt").write_text(plan.output, encoding="utf-8")
        outcome.code, outcome.lines = plan.code, len(plan.output.splitlines())
        outcome.findings.update(FINDING.findall(plan.output))
    done = site.helm(*upgrade, "--no-hooks", expect=None)
    (options.output / f"{name}.helm.txt").write_text(done.stderr, encoding="utf-8")
    outcome.helm_completes = done.code == 0
    if done.code and outcome.code == 1:
        outcome.is_helms_error = " ".join(done.stderr.rpartition("Error: ")[2].split()) in " ".join(plan.output.split())
    cluster.clear(site)
    return outcome


def report(outcomes, helm_only):
    """Prints the totals, and returns whether they meet the goals."""
    harmless, harmful, failing = (
        [each for each in outcomes if each.label == label] for label in ("harmless", "harmful", "helm-fails")
    )

    def total(title, among, is_counted):
        names = [each.name for each in among if is_counted(each)]
        print(f"{title}: {len(names)} of {len(among)}", *names, sep="\n  ")
        return len(names)

    print(f"\n{len(harmless)} harmless steps, {len(harmful)} harmful, and {len(failing)} that Helm fails")
    faults = total("Helm contradicts the label", outcomes, lambda each: each.helm_completes == (each in failing))
    if helm_only:
        return not faults
    faults += total(
        "Errors of the plugin", outcomes, lambda each: not (each.code in (0, BLOCKED) or each.is_helms_error)
    )
    faults += total("False noes", harmless, lambda each: each.code != 0)
    faults += total("Harmful steps passed", harmful, lambda each: each.code == 0)
    faults += total("Steps passed that Helm fails", failing, lambda each: each.code == 0)
    warned = total("Harmless steps with a warning", harmless, lambda each: each.codes("warning"))
    lines = [each.lines for each in outcomes]
    print(f"Lines of a plan: median {statistics.median(lines):g}, longest {max(lines)}")
    return not faults and warned * 10 <= len(harmless)


def parse_options():
    parser = argparse.ArgumentParser("scripts/replay", description="Replay the upgrades in tests/replay/steps.yaml.")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="has a full clone, bare or not, at each OWNER/NAME")
    parser.add_argument("steps", nargs="*", metavar="STEP", help="a step's name, or how it begins; by default all")
    parser.add_argument("--helm", choices=binaries.HELM, default=binaries.DEFAULT_HELM, help="the version of Helm")
    parser.add_argument("--helm-only", action="store_true", help="skip the plugin, and check the labels against Helm")
    parser.add_argument("--output", type=Path, help="where each plan is kept; by default a new temporary folder")
    parser.add_argument("--more", action="store_true", help="take the steps from more_steps.yaml")
    options = parser.parse_intermixed_args()
    file = Path(__file__).with_name("more_steps.yaml" if options.more else "steps.yaml")
    steps = yaml.safe_load(file.read_text(encoding="utf-8"))
    if unknown := [start for start in options.steps if not any(name.startswith(start) for name in steps)]:
        parser.error(f"no such step: {', '.join(unknown)}")
    options.steps = {name: step for name, step in steps.items() if name.startswith(tuple(options.steps) or "")}
    needed = {step["repository"] for step in options.steps.values()}
    if missing := sorted(each for each in needed if not (options.folder / each).is_dir()):
        parser.error(f"clone these repositories from GitHub into {options.folder}/OWNER/NAME: {', '.join(missing)}")
    options.output = options.output or Path(tempfile.mkdtemp(prefix="helm-adopt-plans-"))
    options.output.mkdir(parents=True, exist_ok=True)
    return options


def main():
    options, outcomes = parse_options(), []
    print("| Step | Label | Helm | Exit code | Blockers | Warnings | Notes | Lines |\n" + "|---" * 8 + "|")
    with (
        tempfile.TemporaryDirectory(prefix="helm-adopt-replay-") as folder,
        ControlPlane(Path(folder, "control-plane")) as plane,
    ):
        plane.api("POST", plane.api.path("storageclasses", None), cluster.STORAGE_CLASS)
        for name, step in options.steps.items():
            with Site(plane, Path(folder, name), options.helm, plain_helm=False) as site:
                outcomes.append(outcome := replay(site, name, step, options))
            ours = [""] * 5 if options.helm_only else [outcome.code, *map(outcome.codes, SEVERITIES), outcome.lines]
            cells = [name, outcome.label, "completes" if outcome.helm_completes else "fails", *ours]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    is_met = report(outcomes, options.helm_only)
    print(f"The plans and Helm's errors are in {options.output}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
