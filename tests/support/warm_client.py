"""Usage: python -IS warm_client.py FUNCTION COMMAND [ARG...]. See `warm.py`. It imports only what is built in."""

import _socket
import marshal
import posix
import sys


def is_open(number):
    try:
        return posix.get_inheritable(number)
    except OSError:
        return False


numbers = [number for number in range(100) if is_open(number)]
environment = {name.decode(): value.decode() for name, value in posix.environ.items()}
server = _socket.socket(_socket.AF_UNIX)
server.connect(environment["TESTS_WARM_PLUGIN"])
packed = b"".join(number.to_bytes(4, sys.byteorder) for number in numbers)
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
server.sendall(marshal.dumps((sys.argv[1:], environment, posix.getcwd(), posix.getppid(), numbers)))
posix._exit((server.recv(1) or b"\x89")[0])
