"""Timing whole commands, in turns."""

import os
import statistics
import subprocess
import time
from typing import NamedTuple

from tests.support.control_plane import GO_SETTINGS


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


def cost_of(site, *commands, env=None, expect=0):
    """Runs the commands one after another."""
    environment = {name: value for name, value in (site.env | (env or {})).items() if name not in GO_SETTINGS}
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    started, peak = time.perf_counter(), 0
    for command in commands:
        process = subprocess.Popen(list(map(str, command)), env=environment, cwd=site.folder, **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode == expect, command
        peak = max(peak, usage.ru_maxrss)
    return Cost(time.perf_counter() - started, peak / 1024)


def in_turns(rounds, *measures):
    """The median Cost of each."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*samples, strict=True)]


def heading():
    print("| Work | Ours | Peak memory | Beside | Theirs | Ratio | Target |\n|---|---|---|---|---|---|---|")


def row(work, ours, rival, theirs, target):
    compared = f"{theirs.seconds:.2f} s | {ours.seconds / theirs.seconds:.2f}" if theirs else " | "
    print(f"| {work} | {ours.seconds:.2f} s | {ours.megabytes:.0f} MB | {rival} | {compared} | {target} |", flush=True)
