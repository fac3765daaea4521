"""Upgrades a fleet in place, with tasks in flight: `upgrade.py COMPOSE [--no-build]`."""

import os
import sys
from pathlib import Path
from typing import Any

import projects
from scenario import SECRETS, add_tasks, finish, run_steps
from stack import WORKERS, Stack, inspect, until

UNFINISHED = ["first", "second"]
before: dict[str, Any] = {}


def the_old_release_finishes_its_first_tasks(stack: Stack) -> None:
    stack.checkout = Path(os.environ["HEDGEROW_TEST_OLD_CHECKOUT"])
    stack.shell["HEDGEROW_IMAGE"] = "hedgerow-test-old"
    stack.compose("up", "--detach", "forge", "model")
    (stack.config / "gitea-token").write_text(stack.forge().token())
    stack.up(gardeners=1)
    stack.model().script("rows", projects.rust_edit("rows", 3))
    stack.forge().create("rust", projects.rust() | projects.task("rows"))
    stack.hedgerow("repo", "add", "gitea:owner/rust")
    finish(stack, count=2)


def it_has_one_task_ready_one_in_a_model_call_and_one_queued(stack: Stack) -> None:
    add_tasks(stack, "waits")
    until("a task is ready", lambda: stack.tasks().get("waits", {}).get("state") == "ready")
    stack.model().pause(True)
    add_tasks(stack, *UNFINISHED)
    until("a task has started", lambda: stack.model().calls(*UNFINISHED))
    tasks = stack.tasks()
    # The gardener has one slot, so the other task's job is still queued.
    assert len(stack.model().calls(*UNFINISHED)) == 1 and set(UNFINISHED) <= set(tasks), tasks
    before["ready"] = tasks["waits"]
    before["logs"] = {name: stack.hedgerow("log", name) for name in tasks}
    before["secrets"] = [stack.secret(name) for name in SECRETS]


def one_command_replaces_the_workers(stack: Stack) -> None:
    stack.checkout = Path.cwd()
    del stack.shell["HEDGEROW_IMAGE"]
    stack.up(gardeners=1)
    for container in stack.containers("server", *WORKERS):
        assert inspect(container)["Config"]["Image"] == "hedgerow-test", container
    assert [stack.secret(name) for name in SECRETS] == before["secrets"]
    ready = stack.tasks()["waits"]
    assert (ready["state"], ready["pr"]["number"]) == ("ready", before["ready"]["pr"]["number"])


def every_task_ends_with_one_pull_request_and_its_whole_history(stack: Stack) -> None:
    model = stack.model()
    # Compose 1 replaces the model's container too.
    for name in UNFINISHED:
        model.script(name, projects.rust_edit(name, 3))
    model.pause(False)
    add_tasks(stack, "later")
    finish(stack, count=6)

    tasks = stack.tasks().values()
    assert [task["retries"] for task in tasks] == [0] * 6
    assert stack.forge().pull_branches("rust") == sorted(task["branch"] for task in tasks)
    for name, old in before["logs"].items():
        kept = stack.hedgerow("log", name)[: len(old)]
        assert old and list(map(identity, kept)) == list(map(identity, old)), name
    stack.hedgerow("verify")


def identity(event: Any) -> list[Any]:
    return [event[field] for field in ("version", "type", "at", "data")]


STEPS = [
    the_old_release_finishes_its_first_tasks,
    it_has_one_task_ready_one_in_a_model_call_and_one_queued,
    one_command_replaces_the_workers,
    every_task_ends_with_one_pull_request_and_its_whole_history,
]

if __name__ == "__main__":
    run_steps(STEPS, *sys.argv[1:])
