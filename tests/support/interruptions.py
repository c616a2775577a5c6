"""Cutting a command off at one of its writes."""

import os
import signal

from tests.support.relay import Relay


def refuse_from_write(site, write, *args):
    """Run a command whose nth write is refused, with all later ones. False when it has fewer writes than that."""
    with Relay(site.control_plane) as relay:
        rule = relay.on_write(nth=write, times=None).answer(403)
        result = site.adopt(*args, env=relay.env(site), expect=None)
    assert result.code == (1 if rule.hits else 0), result
    return bool(rule.hits)


def signal_after_write(site, relay, words, write, how=signal.SIGKILL):
    """Sends the signal once the server has carried out that write. False when the command has fewer writes."""
    relay.reset()
    started = []
    rule = relay.on_write(write).after(lambda _: os.killpg(started[0].pid, how)).stall_after()
    started.append(site.start("adopt", *words, "--concurrency", "1", env=relay.env(site), warm=how == signal.SIGKILL))
    said = started[0].communicate(timeout=120)[1]
    assert rule.hits or started[0].returncode == 0, said
    return bool(rule.hits)
