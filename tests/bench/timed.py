"""Runs the commands of a JSON list, and prints each exit code, the seconds and the peak memory as JSON.

It is a process of its own, since a child starts with the peak memory of its parent and the benchmark's is large.
"""

import json
import resource
import subprocess
import sys
import time

quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
commands, started = json.loads(sys.argv[1]), time.perf_counter()
codes = [subprocess.call(command, **quiet) for command in commands]
seconds = time.perf_counter() - started
json.dump([codes, seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024], sys.stdout)
