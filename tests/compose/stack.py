"""The compose project under test, isolated from the user's own project, `.env` and variables."""

import contextlib
import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from clients import Forge, Model

T = TypeVar("T")

HERE = Path(__file__).parent
TIMEOUT_S = 600
WORKERS = ["auditor", "gardener", "reviewer", "cleanup"]
SERVICES = ["postgres", "rabbitmq", "server", *WORKERS]
CONFIG = """
[models]
gardener = "openai/stand-in"
reviewer = "openai/stand-in"

[fleet]
lease = "15s"
poll = "5s"
"""


def until(what: str, poll: Callable[[], T | None]) -> T:
    """Waits for a true value. A server that is still starting counts as false."""
    deadline, last = time.monotonic() + TIMEOUT_S, None
    while time.monotonic() < deadline:
        try:
            if found := poll():
                return found
        except OSError as error:
            last = error
        time.sleep(2)
    raise AssertionError(f"gave up waiting until {what}") from last


def run(*command: str, env: dict[str, str] | None = None, stdin: bytes = b"") -> bytes:
    done = subprocess.run(command, env=env, input=stdin, capture_output=True, check=False)
    output = (done.stdout + done.stderr).decode(errors="replace")[-4000:]
    assert done.returncode == 0, f"{shlex.join(command)} exited with {done.returncode}:\n{output}"
    return done.stdout


def docker(*arguments: str) -> str:
    return run("docker", *arguments).decode()


def inspect(container: str) -> Any:
    return json.loads(docker("inspect", container))[0]


def await_health(container: str, status: str) -> None:
    def has_status() -> bool:
        found = inspect(container)
        assert found["RestartCount"] == 0, f"{container} has crashed"
        return bool(found["State"]["Health"]["Status"] == status)

    until(f"{container} is {status}", has_status)


class Stack:
    def __init__(self, compose: str, scratch: Path) -> None:
        self.name = f"hedgerow-test-{secrets.token_hex(3)}"
        self.network = f"{self.name}_default"
        self.config = scratch / "config"
        self.model_key, self.forge_password = secrets.token_hex(12), secrets.token_hex(12)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

        os.umask(0o022)
        fixtures = scratch / "fixtures"
        for folder in (self.config, fixtures):
            folder.mkdir()
        (self.config / "config.toml").write_text(CONFIG)
        for name in ("forge.sh", "model.py"):
            shutil.copyfile(HERE / name, fixtures / name)
        shutil.copyfile(os.environ["HEDGEROW_TEST_GITEA"], fixtures / "gitea")
        (fixtures / "gitea").chmod(0o755)

        # Settings come from all three sources: `.env`, the shell and config.toml. Some are empty.
        dotenv = {
            "HEDGEROW_IMAGE": "hedgerow-test",
            "HEDGEROW_PORT": self.port,
            "HEDGEROW_CONFIG_DIR": self.config,
            "HEDGEROW_CONCURRENCY": 1,
            "GITEA_URL": "http://forge:3000",
            "GITEA_TOKEN_FILE": "/etc/hedgerow/gitea-token",
            "OPENAI_BASE_URL": "http://model:8000",
            "HEDGEROW_OSV_URL": "off",
            "FIXTURES": fixtures,
            "FORGE_PASSWORD": self.forge_password,
        }
        lines = "".join(f"{name}={value}\n" for name, value in dotenv.items())
        (scratch / ".env").write_text(Path(".env.example").read_text() + lines)
        kept = ("PATH", "HOME", "DOCKER_", "XDG_", "SSL_CERT_")
        self.shell = {name: value for name, value in os.environ.items() if name.startswith(kept)}
        self.shell["OPENAI_API_KEY"] = self.model_key
        for name in ("DASHBOARD_TOKEN", "DATABASE_URL", "AMQP_URL", "LOG_FORMAT"):
            self.shell[f"HEDGEROW_{name}"] = ""
        self.shell["GITEA_TOKEN"] = ""

        self.command = [*shlex.split(compose), "--project-name", self.name]
        self.command += ["--env-file", str(scratch / ".env")]
        self.checkout = Path.cwd()

    def command_line(self, *arguments: str) -> list[str]:
        files = [self.checkout / "docker-compose.yml", HERE / "forge-and-model.yml"]
        return [*self.command, *(f"--file={file}" for file in files), *arguments]

    def compose(self, *arguments: str, stdin: bytes = b"") -> bytes:
        with contextlib.chdir(self.checkout):
            return run(*self.command_line(*arguments), env=self.shell, stdin=stdin)

    def show(self, *arguments: str) -> int:
        """As `compose`, but prints its output."""
        command = self.command_line(*arguments)
        return subprocess.run(command, env=self.shell, stdout=sys.stderr, check=False).returncode

    def up(self, gardeners: int) -> None:
        self.compose("up", "--detach", "--scale", f"gardener={gardeners}")
        for container in self.containers(*SERVICES):
            await_health(container, "healthy")

    def containers(self, *services: str) -> list[str]:
        label = "com.docker.compose"
        row = f'{{{{.Names}}}} {{{{.Label "{label}.service"}}}}'
        mine = f"label={label}.project={self.name}"
        rows = docker("ps", "--all", "--filter", mine, "--format", row).splitlines()
        return sorted(name for name, service in map(str.split, rows) if service in services)

    def container(self, service: str) -> str:
        (only,) = self.containers(service)
        return only

    def address(self, container: str) -> str:
        return str(inspect(container)["NetworkSettings"]["Networks"][self.network]["IPAddress"])

    def url(self, service: str, port: int) -> str:
        return "http://" + docker("port", self.container(service), str(port)).strip()

    def forge(self) -> Forge:
        forge = Forge(self.url("forge", 3000), self.forge_password)
        until("Gitea answers", lambda: forge.api("version"))
        return forge

    def model(self) -> Model:
        model = Model(self.url("model", 8000))
        until("the model answers", lambda: model.calls() is not None)
        return model

    def hedgerow(self, *arguments: str) -> Any:
        return json.loads(self.compose("exec", "-T", "server", "hedgerow", *arguments, "--json"))

    def secret(self, name: str) -> str:
        return self.compose("exec", "-T", "server", "cat", f"/run/hedgerow/{name}").decode().strip()

    def tasks(self) -> dict[str, Any]:
        # This is polled, and `docker exec` is faster than `compose exec`.
        status = docker("exec", self.container("server"), "hedgerow", "status", "--json")
        return {task["name"]: task for task in json.loads(status)}
