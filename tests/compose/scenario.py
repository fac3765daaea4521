"""Tests one fleet, in steps that build on each other: `scenario.py COMPOSE [--no-build]`."""

import json
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import projects
from clients import status_of
from stack import SERVICES, WORKERS, Stack, await_health, docker, inspect, run, until

SECRETS = ["postgres-password", "rabbitmq-password", "dashboard-token"]
THREE = ["first", "second", "third"]


def the_fleet_starts_with_three_gardeners(stack: Stack) -> None:
    stack.compose("up", "--detach", "forge", "model")
    (stack.config / "gitea-token").write_text(stack.forge().token())
    stack.up(gardeners=3)
    assert len(stack.containers("gardener")) == 3


def no_container_has_privileges_or_a_shared_folder_to_write(stack: Stack) -> None:
    for container in stack.containers(*SERVICES):
        lines = docker("exec", container, "cat", "/proc/1/status").splitlines()
        status = {name: value.split() for name, _, value in (it.partition(":") for it in lines)}
        assert "0" not in status["Uid"] + status["Gid"], container
        assert {int(status[it][0], 16) for it in ("CapEff", "CapPrm", "CapBnd")} == {0}, container
        assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"]), container
    setup = inspect(stack.container("setup"))
    assert (setup["Config"]["User"], setup["HostConfig"]["CapDrop"]) == ("10001:10001", ["ALL"])
    for container in stack.containers("server", *WORKERS):
        assert not any(mount["RW"] for mount in inspect(container)["Mounts"]), container


def the_profile_allows_only_the_namespaces_of_the_sandbox(stack: Stack) -> None:
    def output_of(command: str) -> str:
        line = f"unshare --map-root-user --net --pid --ipc --fork {command} 2>&1 || true"
        return docker("exec", stack.container("cleanup"), "sh", "-c", line)

    netlink = "python3 -c 'from socket import *; socket(AF_NETLINK, SOCK_RAW, {})'"
    routes, packet_filter = netlink.format(0), netlink.format(12)
    assert output_of(routes) == output_of("--mount --propagation unchanged true") == ""
    for refused in (packet_filter, "--uts true", "--cgroup true"):
        assert "Operation not permitted" in output_of(refused), refused


def only_the_dashboard_is_published_and_it_needs_its_token(stack: Stack) -> None:
    published = "".join(docker("port", container) for container in stack.containers(*SERVICES))
    assert published == f"7878/tcp -> 127.0.0.1:{stack.port}\n", published
    assert_token(stack, right=stack.secret("dashboard-token"), wrong="")
    made = {stack.secret(name) for name in SECRETS}
    assert len(made) == len(SECRETS) and min(map(len, made)) == 48
    shown = (
        docker("inspect", *stack.containers("setup", *SERVICES)) + stack.compose("logs").decode()
    )
    assert not any(secret in shown for secret in made)


def python_is_audited_and_checked_in_the_sandbox(stack: Stack) -> None:
    database = stack.address(stack.container("postgres"))
    unconfined = ("docker", "exec", "-i", stack.containers("gardener")[0], "python3", "-", database)
    control = json.loads(run(*unconfined, stdin=projects.REACH.encode()))
    assert all(control.values()), control

    forge, model = stack.forge(), stack.model()
    model.script("area", projects.python_edit("+"), projects.python_edit("*"))
    forge.create("python", projects.python(database) | projects.task("area"))
    stack.hedgerow("repo", "add", "gitea:owner/python")
    finish(stack, count=2)
    _, after_checks = model.calls("area")
    assert "assert 5 == 6" in after_checks["prompt"], after_checks
    # One of the two is in test_sandbox.py.
    shown = json.dumps(stack.hedgerow("show", "area"))
    assert "Tests: 2 passed" in shown, shown
    assert after_checks["key"] == stack.model_key
    assert "import os" not in forge.read("python", "beds.py")
    stack.hedgerow("repo", "remove", "gitea:owner/python")


def rust_is_audited_and_checked(stack: Stack) -> None:
    forge, model = stack.forge(), stack.model()
    model.script("rows", projects.rust_edit("rows", 4), projects.rust_edit("rows", 3))
    forge.create("rust", projects.rust() | projects.task("rows"))
    stack.hedgerow("repo", "add", "gitea:owner/rust")
    finish(stack, count=4)
    _, after_checks = model.calls("rows")
    assert "rows fails:" in after_checks["prompt"], after_checks
    assert "return" not in forge.read("rust", "src/lib.rs")


def tasks_get_done_while_one_gardener_is_killed_and_one_is_cut_off(stack: Stack) -> None:
    model = stack.model()
    model.pause(True)
    add_tasks(stack, *THREE)
    until("three tasks have started", lambda: len(model.calls(*THREE)) >= 3)
    by_worker = {call["from"]: call["title"] for call in model.calls(*THREE)}
    killed, cut_off, spared = gardeners = stack.containers("gardener")
    titles = [by_worker[stack.address(gardener)] for gardener in gardeners]
    docker("kill", killed)
    docker("network", "disconnect", stack.network, cut_off)
    model.pause(False)

    finish(stack, count=7)
    assert [model.calls(title)[-1]["from"] for title in titles] == [stack.address(spared)] * 3
    assert [mentions(stack, title, "stopped answering") for title in titles] == [True, True, False]
    await_health(cut_off, "unhealthy")
    lines = run("sh", "-c", 'docker logs "$0" 2>&1', spared).splitlines()
    assert set(THREE) <= {json.loads(line).get("span", {}).get("task") for line in lines}


def a_stopped_gardener_hands_its_job_to_the_one_that_came_back(stack: Stack) -> None:
    model, (_, cut_off, spared) = stack.model(), stack.containers("gardener")
    model.pause(True)
    add_tasks(stack, "fourth")
    until("the task has started", lambda: model.calls("fourth"))
    docker("network", "connect", stack.network, cut_off)
    await_health(cut_off, "healthy")
    docker("stop", spared)
    assert inspect(spared)["State"]["ExitCode"] == 0
    model.pause(False)

    finish(stack, count=8)
    assert model.calls("fourth")[-1]["from"] == stack.address(cut_off)
    assert mentions(stack, "fourth", "The worker was stopped")
    assert not mentions(stack, "fourth", "stopped answering")


def data_and_passwords_outlive_down_and_up(stack: Stack) -> None:
    before = stack.tasks(), [stack.secret(name) for name in SECRETS]
    stack.compose("down")
    assert not stack.containers(*SERVICES)
    stack.up(gardeners=1)
    assert (stack.tasks(), [stack.secret(name) for name in SECRETS]) == before
    add_tasks(stack, "fifth")
    finish(stack, count=9)

    tasks = stack.tasks().values()
    assert [task["retries"] for task in tasks] == [0] * 9
    pulls = stack.forge().pull_branches("python") + stack.forge().pull_branches("rust")
    assert sorted(pulls) == sorted(task["branch"] for task in tasks), pulls


def a_backup_restores_into_new_volumes_under_a_given_token(stack: Stack) -> None:
    tasks, old_token = stack.tasks(), stack.secret("dashboard-token")
    in_postgres = ("exec", "-T", "postgres")
    backup = stack.compose(*in_postgres, "pg_dump", "-U", "hedgerow", "-Fc")
    stack.compose("down", "--volumes")
    stack.compose("up", "--detach", "postgres")
    await_health(stack.container("postgres"), "healthy")
    stack.compose(*in_postgres, "pg_restore", "-U", "hedgerow", "-d", "hedgerow", stdin=backup)
    stack.shell["HEDGEROW_DASHBOARD_TOKEN"] = given = f"given-{stack.model_key}"
    stack.compose("up", "--detach", "server")
    await_health(stack.container("server"), "healthy")

    assert stack.tasks() == tasks
    stack.hedgerow("verify")
    assert stack.secret("dashboard-token") != old_token
    assert_token(stack, right=given, wrong=stack.secret("dashboard-token"))


def add_tasks(stack: Stack, *names: str) -> None:
    files: projects.Files = {}
    for name in names:
        stack.model().script(name, projects.rust_edit(name, 3))
        files |= projects.task(name)
    stack.forge().commit("rust", files)


def finish(stack: Stack, count: int) -> None:
    """Merges whatever is ready, until there are `count` tasks and all are done."""
    forge = stack.forge()

    def all_are_done() -> bool:
        tasks = stack.tasks().values()
        for task in tasks:
            assert task["state"] not in ("escalated", "invalid", "stale", "closed"), task
            if task["state"] == "ready":
                forge.merge(task["repo"].rpartition("/")[2], task["pr"]["number"])
        assert len(tasks) <= count, tasks
        return [task["state"] for task in tasks] == ["done"] * count

    until(f"{count} tasks are done", all_are_done)


def mentions(stack: Stack, task: str, words: str) -> bool:
    return words in json.dumps(stack.hedgerow("log", task))


def assert_token(stack: Stack, right: str, wrong: str) -> None:
    tasks = f"http://127.0.0.1:{stack.port}/api/tasks"
    assert (status_of(tasks, right), status_of(tasks, wrong)) == (200, 401)


STEPS = [
    the_fleet_starts_with_three_gardeners,
    no_container_has_privileges_or_a_shared_folder_to_write,
    the_profile_allows_only_the_namespaces_of_the_sandbox,
    only_the_dashboard_is_published_and_it_needs_its_token,
    python_is_audited_and_checked_in_the_sandbox,
    rust_is_audited_and_checked,
    tasks_get_done_while_one_gardener_is_killed_and_one_is_cut_off,
    a_stopped_gardener_hands_its_job_to_the_one_that_came_back,
    data_and_passwords_outlive_down_and_up,
    a_backup_restores_into_new_volumes_under_a_given_token,
]


def run_steps(steps: Sequence[Callable[[Stack], None]], compose: str, *options: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="hedgerow-compose-") as scratch:
        stack = Stack(compose, Path(scratch))
        print(f"{compose}:", stack.compose("version", "--short").decode().strip(), flush=True)
        try:
            assert "--no-build" in options or stack.show("build") == 0
            for step in steps:
                start = time.monotonic()
                step(stack)
                took = time.monotonic() - start
                print(f"ok  {step.__name__.replace('_', ' ')} ({took:.0f} s)", flush=True)
        except BaseException:
            stack.show("logs", "--no-color", "--tail", "30")
            for command in (["repo", "list"], ["status"]):
                stack.show("exec", "-T", "server", "hedgerow", *command)
            raise
        finally:
            stack.compose("down", "--volumes", "--timeout", "1")


if __name__ == "__main__":
    run_steps(STEPS, *sys.argv[1:])
