"""Usage: python inventory.py record|check ENVIRONMENT PINS, with that environment's own Python.

`record` ends a build by listing what the environment holds. `check` prints "intact" if all of it is still there.
start.py makes that check before every command, because a late import must not fail halfway through a change to the
cluster. So it imports nothing that Python has not loaded already.
"""

import os
import sys

# The module that we use of each package.
IN_USE = {
    "kubernetes": "kubernetes.config",
    "pysocks": "socks",
    "pyyaml": "yaml.cyaml",
    "ruamel-yaml": "ruamel.yaml",
    "typer": "typer",
    "urllib3": "urllib3.contrib.socks",
}


def heading(pins: str) -> str:
    with open(pins, encoding="utf-8") as stream:
        return f"{sys.implementation.cache_tag}\n{stream.read()}\0"


def record(pins: str) -> None:
    import importlib
    import sysconfig
    from pathlib import Path

    pinned = {line.partition("==")[0] for line in Path(pins).read_text(encoding="utf-8").splitlines()}
    for package in sorted(pinned & IN_USE.keys()):
        importlib.import_module(IN_USE[package])  # which compiles it, far sooner than compiling all that is installed
    packages = Path(sysconfig.get_path("purelib"))
    loaded = (Path(getattr(module, "__file__", None) or "") for module in list(sys.modules.values()))
    files = {path for path in loaded if path.is_relative_to(sys.prefix)}
    files.update(packages.glob("*.py"), packages.glob("*/__init__.py"), [Path(sys.prefix, "pyvenv.cfg")])
    lines = (f"{path.stat().st_size} {path.relative_to(sys.prefix)}\n" for path in sorted(files))
    Path("inventory.new").write_text(heading(pins) + "".join(lines), encoding="utf-8")
    Path("inventory.new").replace("inventory")


def is_intact(environment: str, pins: str) -> bool:
    expected = heading(pins)
    try:
        with open(f"{environment}/inventory", encoding="utf-8") as stream:
            inventory = stream.read()
        files = (line.split(" ", 1) for line in inventory[len(expected) :].splitlines())
        return inventory.startswith(expected) and all(
            os.stat(f"{environment}/{path}").st_size == int(size) for size, path in files
        )
    except (OSError, ValueError):
        return False


if __name__ == "__main__":
    action, environment, pins = sys.argv[1], sys.argv[2], os.path.realpath(sys.argv[3])
    os.chdir(environment)
    if action == "record":
        record(pins)
    elif is_intact(os.curdir, pins):
        print("intact")
