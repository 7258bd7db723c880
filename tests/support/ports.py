"""Ports on loopback that stay free while a server starts, or is down between two lives."""

import os
import socket
from contextlib import suppress

# Below those that a kernel hands out to clients and to servers that ask for port 0.
FIRST, COUNT = 10_000, 6_000

_claims = []


def free_port():
    """It is this process's until that ends. Other test processes see so by the UDP port of the same number."""
    for step in range(COUNT):
        address = ("127.0.0.1", FIRST + (100 * os.getpid() + step) % COUNT)
        claim = socket.socket(type=socket.SOCK_DGRAM)
        with suppress(OSError):
            claim.bind(address)
            socket.create_server(address).close()
            _claims.append(claim)
            return address[1]
        claim.close()
    raise OSError(f"no port is free from {FIRST} to {FIRST + COUNT - 1}")
