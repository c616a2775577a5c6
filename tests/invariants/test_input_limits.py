"""Each stated limit is refused in a process that has too little memory to ignore it."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import base64, resource, sys, zlib
if sys.platform == "linux":  # other systems do not enforce it
    resource.setrlimit(resource.RLIMIT_AS, ({cap} << 20, {cap} << 20))
from helm_adopt.helm.manifests import read_manifest
from helm_adopt.helm.records.codec import decode_record
from helm_adopt.files import read_file
from helm_adopt.model.errors import AdoptError

def laughs(leaf, levels):
    lines = [f"a{{n + 1}}: &a{{n + 1}} [" + f"*a{{n}}, " * 9 + "]" for n in range(levels)]
    return "\\n".join(["apiVersion: v1", "kind: A", "metadata: {{name: a}}", f"a0: &a0 {{leaf}}", *lines, "---", ""])

def gibibyte():
    packer = zlib.compressobj(wbits=31)
    member = packer.compress(bytes(1 << 20)) + packer.flush()
    return base64.b64encode(member * 1024).decode()

try:
    {call}
except AdoptError as error:
    print(error.cause)
"""
CASES = {
    "endless input": ("read_file('/dev/zero')", 250, "128 MiB"),
    "deep json": ("read_manifest('[' * 5_000_000)", 150, "200 levels"),
    "deep yaml": ("read_manifest('a: ' + '[' * 5_000_000)", 150, "200 levels"),
    "many aliased values": ("read_manifest(laughs('a', 30))", 150, "aliases"),
    "much aliased text": ("read_manifest(laughs('a' * 100_000, 4))", 150, "aliases"),
    "aliases in many documents": ("read_manifest(laughs('a', 5) * 1000)", 150, "aliases"),
    "record": ("decode_record('ConfigMap', gibibyte())", 400, "256 MiB"),
}


@pytest.mark.parametrize(("call", "cap", "cause"), CASES.values(), ids=CASES)
def test_limit(call, cap, cause):
    program = PROGRAM.format(call=call, cap=cap)
    checkout = Path(__file__).parents[2]
    result = subprocess.run([sys.executable, "-c", program], cwd=checkout, capture_output=True, text=True, timeout=120)
    assert cause in result.stdout, result.stderr
