"""Timing whole commands, in turns."""

import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.control_plane import GO_SETTINGS


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


def cost_of(site, *commands, env=None, expect=0):
    """Runs the commands one after another."""
    environment = {name: value for name, value in (site.env | (env or {})).items() if name not in GO_SETTINGS}
    words = json.dumps([list(map(str, command)) for command in commands])
    timed = [sys.executable, "-I", Path(__file__).with_name("timed.py"), words]
    codes, *cost = json.loads(subprocess.check_output(timed, env=environment, cwd=site.folder))
    assert set(codes) == {expect}, commands
    return Cost(*cost)


def in_turns(rounds, *measures):
    """The median Cost of each."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*samples, strict=True)]


def heading():
    print("| Work | Ours | Peak memory | Beside | Theirs | Ratio | Target |\n|---|---|---|---|---|---|---|")


def row(work, ours, rival, theirs, target):
    compared = f"{theirs.seconds:.2f} s | {ours.seconds / theirs.seconds:.2f}" if theirs else " | "
    print(f"| {work} | {ours.seconds:.2f} s | {ours.megabytes:.0f} MB | {rival} | {compared} | {target} |", flush=True)
