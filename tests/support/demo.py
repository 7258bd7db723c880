"""`tygel serve --demo`, once it shows what it promises."""

from contextlib import contextmanager

from tests.support.server import Server, eventually
from tygel.simulate.demo import POLICY


@contextmanager
def running_demo(folder):
    server = Server(folder, POLICY, arguments=["--demo"])
    try:
        server.start()
        eventually(lambda: _revoking_kinds(server) >= {"blocker", "drift"}, every=0.5)
        yield server
    finally:
        server.kill()


def _revoking_kinds(server):
    return {trigger["kind"] for trigger in server.listed("triggers") if trigger["revoke_to"]}
