"""Running programs so that none hangs a test or outlives it."""

import contextlib
import fcntl
import json
import os
import pty
import re
import select
import shlex
import signal
import struct
import subprocess
import termios
import time
from dataclasses import dataclass

TIMEOUT = 180
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
PROMPT = r"[?\]:] ?\Z"

# However the parent ends, its end of the pipe closes, and the watcher kills its own process group.
_WATCH_PARENT = 'exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@" </dev/null 3<&-'


@dataclass(frozen=True)
class Result:
    argv: tuple
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    def json(self):
        try:
            return json.loads(self.stdout)
        except ValueError as error:
            raise AssertionError(f"stdout is not JSON ({error}):\n{self}") from None

    def expect(self, code):
        __tracebackhide__ = True
        if code is not None and self.code != code:
            raise AssertionError(f"expected exit code {code}:\n{self}")
        return self

    def __str__(self):
        return f"$ {shlex.join(self.argv)}\n--- stdout\n{self.stdout}--- stderr\n{self.stderr}--- exit {self.code}"


def run(argv, *, env, cwd=None, input=None, expect=0, timeout=TIMEOUT):
    """Run a program with no terminal. `input` is text or bytes; without it, stdin is /dev/null."""
    __tracebackhide__ = True
    argv = tuple(map(str, argv))
    stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
    pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, env=env, cwd=cwd, start_new_session=True, **pipes) as process:
        try:
            streams = process.communicate(_as_bytes(input), timeout)
        except subprocess.TimeoutExpired as late:
            kill_group(process)
            result = Result(argv, process.returncode, _as_text(late.stdout), _as_text(late.stderr))
            raise AssertionError(f"still running after {timeout} s:\n{result}") from None
        except BaseException:
            kill_group(process)
            raise
    return Result(argv, process.returncode, *map(_as_text, streams)).expect(expect)


def run_on_terminal(
    argv, *, env, cwd=None, answers=(), input=None, prompt=PROMPT, columns=200, expect=0, timeout=TIMEOUT
):
    """Run a program on a terminal of its own. The result's `stdout` is the whole screen, colours included.

    Each time the program waits at a prompt, the next answer is typed and Enter pressed; after the last, Ctrl-D.
    An answer may be a function, which is called at the prompt and returns the text. With `input`, stdin is a pipe.
    """
    __tracebackhide__ = True
    argv = tuple(map(str, argv))
    keyboard, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
    process = subprocess.Popen(
        argv,
        env=env,
        cwd=cwd,
        stdin=device if input is None else subprocess.PIPE,
        stdout=device,
        stderr=device,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0),
    )
    os.close(device)
    try:
        if input is not None:
            with contextlib.suppress(BrokenPipeError), process.stdin:
                process.stdin.write(_as_bytes(input))
        screen = _converse(keyboard, [answers] if isinstance(answers, str) else list(answers), prompt, timeout)
        process.wait(timeout)
    finally:
        kill_group(process)
        os.close(keyboard)
    return Result(argv, process.returncode, screen.replace("\r\n", "\n"), "").expect(expect)


def _converse(keyboard, answers, prompt, timeout):
    screen, answered, deadline = b"", 0, time.monotonic() + timeout
    while time.monotonic() < deadline:
        if select.select([keyboard], [], [], 0.2)[0]:
            try:
                chunk = os.read(keyboard, 65536)
            except OSError:  # Linux reports a terminal that all have closed as EIO
                chunk = b""
            if not chunk:
                return _as_text(screen)
            screen += chunk
        elif re.search(prompt, ESCAPES.sub("", _as_text(screen[answered:]))):
            answered = len(screen)
            answer = answers.pop(0) if answers else None
            typed = answer() if callable(answer) else answer
            os.write(keyboard, b"\x04" if typed is None else _as_bytes(typed.removesuffix("\n") + "\n"))
    raise AssertionError(f"still running after {timeout} s:\n{_as_text(screen)}")


def kill_group(process):
    """End a process that was started in a session of its own, and its children."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Server:
    """A background program that ends with `stop`, or with this process."""

    def __init__(self, argv, log, env=None):
        self.log = log
        with log.open("ab") as stream:
            self.process = subprocess.Popen(
                ["/bin/sh", "-c", _WATCH_PARENT, "sh", *map(str, argv)],
                env=env or {},
                stdin=subprocess.PIPE,
                stdout=stream,
                stderr=stream,
                start_new_session=True,
            )

    def wait_until(self, ready, timeout=TIMEOUT):
        with contextlib.suppress(AssertionError):
            eventually(lambda: self.process.poll() is not None or ready(), timeout)
            if self.process.poll() is None:
                return
        self.stop()
        raise ServerFailed(f"{self.log.stem} did not start:\n{self.log.read_text(errors='replace')[-3000:]}")

    def stop(self):
        self.process.stdin.close()
        self.process.wait()


class ServerFailed(RuntimeError):
    pass


def eventually(condition, timeout=60, interval=0.1):
    """Call `condition` until it returns something true, and return that. A failed assertion counts as false."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            value = condition()
            assert value, f"still {value!r} after {timeout} s"
            return value
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)


def _as_bytes(data):
    return data.encode() if isinstance(data, str) else data


def _as_text(data):
    return (data or b"").decode(errors="replace")
