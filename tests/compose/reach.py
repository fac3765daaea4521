"""Reports what this process can reach. It runs as part of a check, and unconfined as a control."""

import json
import os
import socket
import sys
from collections.abc import Callable
from pathlib import Path


def succeeds(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except OSError:
        return False
    return True


def talk_on_loopback() -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname(), timeout=10).close()


def reach(database: str) -> dict[str, bool]:
    return {
        "loopback": succeeds(talk_on_loopback),
        "database": succeeds(lambda: socket.create_connection((database, 5432), 10).close()),
        "passwords": succeeds(Path("/run/hedgerow/database-url").read_bytes),
        "key files": succeeds(Path("/etc/hedgerow/gitea-token").read_bytes),
        "the worker's environment": succeeds(Path("/proc/1/environ").read_bytes),
        "keys in variables": "OPENAI_API_KEY" in os.environ,
    }


if __name__ == "__main__":
    print(json.dumps(reach(sys.argv[1])))
