"""Runs the product in a fork of a process that has imported it already, since imports are most of a command's time.

Helm still starts the plugin. What it starts is `warm_client.py`, which hands its arguments, environment and open files
to the fork. A fork is not in Helm's process group and has no terminal, so tests of signals and terminals start cold.
"""

import contextlib
import fcntl
import gc
import importlib
import marshal
import os
import pkgutil
import signal
import socket
import ssl
import sys
import threading
from pathlib import Path

VARIABLE = "TESTS_WARM_PLUGIN"
COLD = {VARIABLE: None}  # as `env=`, starts a new Python for the product
CLIENT = Path(__file__).with_name("warm_client.py")
_OUT_OF_THE_WAY = 200  # above every descriptor that a client has
_IMPORTED_LATE = ("encodings.idna", "ruamel.yaml", "yaml.cyaml")


@contextlib.contextmanager
def serving(folder):
    """Yields the address for the variable."""
    from tests.support.processes import Server

    address = folder / "s"
    server = Server([sys.executable, "-I", __file__, address], folder / "warm.log", {"LANG": "C.UTF-8"})
    try:
        server.wait_until(address.exists)
        yield str(address)
    finally:
        server.stop()


def _serve(address):
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    for module in pkgutil.walk_packages(importlib.import_module("helm_adopt").__path__, "helm_adopt."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    for name in _IMPORTED_LATE:
        importlib.import_module(name)
    for command in sys.modules["helm_adopt.model.commands"].OUR_COMMANDS:
        sys.modules["helm_adopt.cli.app"].command_tree("helm adopt", command)
    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # OpenSSL sets itself up for the first one
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{address}.new")
        listener.listen(64)
        Path(f"{address}.new").rename(address)
        while True:
            with listener.accept()[0] as client:
                if os.fork() == 0:
                    listener.close()
                    _run(client)


def _run(accepted):
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    client = socket.socket(fileno=fcntl.fcntl(accepted, fcntl.F_DUPFD_CLOEXEC, _OUT_OF_THE_WAY))
    accepted.close()
    _, received, _, _ = socket.recv_fds(client, 1, 64)
    (function, *sys.argv), environment, folder, parent, numbers = marshal.load(client.makefile("rb"))
    moved = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, _OUT_OF_THE_WAY) for each in received]
    for each in received:
        os.close(each)
    for descriptor, number in zip(moved, numbers, strict=True):
        os.dup2(descriptor, number)
        os.close(descriptor)
    sys.stdin, sys.stdout, sys.stderr = (os.fdopen(n, mode, closefd=False) for n, mode in enumerate("rww"))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    leave = os._exit
    os.getppid = lambda: parent
    os._exit = lambda code: (client.send(bytes([code])), leave(code))
    # A client that is killed takes the product, and any Helm that it has started, along.
    threading.Thread(target=lambda: (client.recv(1), os.killpg(0, signal.SIGKILL)), daemon=True).start()
    getattr(sys.modules["helm_adopt.cli.main"], function)()


if __name__ == "__main__":
    _serve(sys.argv[1])
