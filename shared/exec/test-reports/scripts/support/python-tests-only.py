"""What the Python hook adds when only the tests matter.

It skips linters and coverage reports, leaves out the tests that were not chosen, and tells probes
which test is running. The hook loads it from the folder of one run.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

# The hook sets these.
scratch: str = globals()["scratch"]
unittest_id: Callable[[Any], str] = globals()["unittest_id"]


def read(name: str) -> str | None:
    try:
        with open(f"{scratch}/{name}", "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return None


def chosen_ids() -> set[str] | None:
    text = read("chosen")
    return None if text is None else set(text.split("\n")[:-1])


def shuffle(tests: list[Any]) -> None:
    seed = read("order")
    if seed:
        import_module("random").Random(int(seed)).shuffle(tests)


def label(group: str, environ: Any = os.environ) -> None:
    """`environ` is bound early, as tests may replace it."""
    group = group[:2000].replace("\n", "\\n").replace("\0", "")
    environ["HEDGEROW_TEST"] = group.encode("utf-8", "backslashreplace").decode()


def program_of(words: list[str]) -> str:
    """The name of the program, script or module that a command line starts."""
    name = os.path.basename(words[0])
    if name.lower().startswith(("python", "pypy")):
        return os.path.basename(next((it for it in words[1:] if it[:1] != "-"), name))
    return name


def is_linter(words: list[str]) -> bool:
    # Something reads what these print.
    if any(it in ("-", "--version") or it.startswith("--stdin") for it in words):
        return False
    # Too little coverage would stop the command's later steps.
    if program_of(words) == "coverage":
        return "run" not in words
    return program_of(words) in (read("support/linters") or "").split()


def skip_linters() -> None:
    words = getattr(sys, "orig_argv", None) or getattr(sys, "argv", None) or [""]
    if is_linter(words):
        os._exit(0)
    if program_of(words) not in ("tox", "nox"):
        return
    # They start ruff, which is not Python, from a folder that is ahead of the wrappers.
    from subprocess import Popen

    original = Popen.__init__

    def start(self: Any, args: Any, *rest: Any, **options: Any) -> None:
        if isinstance(args, (list, tuple)) and is_linter([str(it) for it in args]):
            args = ["/bin/sh", "-c", ":"]
        original(self, args, *rest, **options)

    Popen.__init__ = start  # type: ignore[method-assign]


def without_parameters(test: str) -> str:
    """xdist may add `@GROUP`."""
    file, separator, name = test.partition("::")
    return file + separator + name.split("[")[0].split("@")[0]


def wrapper(hook: Any) -> Any:
    hook.pytest_impl = {"hookwrapper": True}
    return hook


class WithoutPytestCov:
    @wrapper
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        early_config.known_args_namespace.no_cov = True
        yield


class PytestChooser:
    def __init__(self, config: Any, report: Any, root: str) -> None:
        self.config, self.root = config, root
        self.checkout = f"{read('tests-only')}/"
        self.chosen = chosen_ids()
        self.files = {it.partition("::")[0] for it in self.chosen or ()}
        self.running = ""
        if getattr(config.option, "dist", "no") != "no":
            self.load_in_workers(report)

    def load_in_workers(self, report: Any) -> None:
        """xdist's workers collect and run the tests, and load the hook only if it is on PATH."""
        managers = import_module("xdist.workermanage").NodeManager
        original = managers.setup_node

        def setup_node(manager: Any, *args: Any, **kwargs: Any) -> Any:
            if manager.config is not self.config:
                return original(manager, *args, **kwargs)
            os.environ.update(report.saved)
            try:
                return original(manager, *args, **kwargs)
            finally:
                report.hide_wrappers()

        managers.setup_node = setup_node

    def id(self, node: str) -> str:
        file, separator, name = node.partition("::")
        file = f"{self.root}/{file}".rpartition("/site-packages/")[2]
        return (file + separator + name).replace(self.checkout, "")

    def is_chosen_whole(self, file: str) -> bool:
        """A file or folder has an id of its own if it could not be collected."""
        parts = file.split("/")
        groups = ["/".join(parts[: it + 1]) for it in range(len(parts))]
        return any(it in (self.chosen or ()) for it in [".", *groups])

    def pytest_make_collect_report(self, collector: Any) -> Any:
        file = self.id(collector.nodeid)
        if (
            self.chosen is None
            or not isinstance(collector, import_module("_pytest.nodes").File)
            or type(collector).__name__ == "Package"
            or file in self.files
            or self.is_chosen_whole(file)
            # pytest stops if it cannot find a test that the command names.
            or any("::" in str(it) for it in self.config.args)
        ):
            return None
        self.extend_path(str(getattr(collector, "path", None) or collector.fspath))
        reports = import_module("_pytest.reports")
        return reports.CollectReport(collector.nodeid, "passed", None, [])

    def extend_path(self, file: str) -> None:
        """As importing the file would: a chosen test's imports may rely on it."""
        mode = getattr(self.config.option, "importmode", "prepend")
        if not file.endswith(".py") or mode == "importlib":
            return
        folder = os.path.dirname(file)
        while folder != "/" and os.path.isfile(f"{folder}/__init__.py"):
            folder = os.path.dirname(folder)
        if mode == "append":
            if folder not in sys.path:
                sys.path.append(folder)
        elif sys.path[:1] != [folder]:
            sys.path.insert(0, folder)

    @wrapper
    def pytest_collection_modifyitems(self, items: list[Any]) -> Iterator[None]:
        yield
        shuffle(items)
        if self.chosen is None:
            return
        chosen, ids = self.chosen, [self.id(it.nodeid) for it in items]
        # These are classes, or tests whose parameters are written differently in each run.
        groups = {without_parameters(it) for it in chosen.difference(ids)}

        def is_chosen(test: str) -> bool:
            parts = without_parameters(test).split("::")
            return (
                test in chosen
                or self.is_chosen_whole(parts[0])
                or any("::".join(parts[: it + 1]) in groups for it in range(len(parts)))
            )

        items[:] = [item for item, test in zip(items, ids) if is_chosen(test)]

    @wrapper
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        self.running = self.id(item.nodeid)
        label(self.running)
        yield
        self.running = ""
        label("")

    @wrapper
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        """What a shared fixture runs matters to every test that may use it."""
        outer, file = self.running, self.running.partition("::")[0]
        groups = {"function": outer, "class": file, "module": file}
        self.running = groups.get(fixturedef.scope, "")
        label(self.running)
        yield
        self.running = outer
        label(outer)

    def pytest_sessionfinish(self, session: Any) -> None:
        # "No tests" would stop the command's later steps.
        if self.chosen is not None and session.exitstatus == 5:
            session.exitstatus = 0


def prune(suite: Any, chosen: set[str]) -> bool:
    """Removes the tests that were not chosen, and says whether any is left."""
    # Django's parallel suite has its own list.
    members = getattr(suite, "subsuites", None) or getattr(suite, "_tests", None)
    if isinstance(members, list):
        members[:] = [it for it in members if prune(it, chosen)]
        return bool(members)
    # The loader makes a test of each module that it could not import.
    if not hasattr(suite, "id") or type(suite).__module__ == "unittest.loader":
        return True
    parts = unittest_id(suite).split(".")
    return any(".".join(parts[: it + 1]) in chosen for it in range(len(parts)))


def shuffle_suite(suite: Any) -> None:
    """The tests of a class stay together, as its fixtures are set up once."""
    members = getattr(suite, "_tests", None)
    if isinstance(members, list):
        shuffle(members)
        for member in members:
            shuffle_suite(member)


def run_unittest(run: Callable[[Any], Any], suite: Any) -> Any:
    from unittest import TestCase, TestSuite

    chosen = chosen_ids()
    if chosen is not None:
        # A failure outside a test has an id like `setUpClass (module.Class)`.
        chosen |= {it.rpartition(" (")[2][:-1] for it in chosen if it.endswith(")")}
        suite = suite if prune(suite, chosen) else TestSuite()
    shuffle_suite(suite)
    original = TestCase.run

    def labelled(self: Any, *args: Any, **kwargs: Any) -> Any:
        TestCase.run = original  # type: ignore[method-assign]
        label(unittest_id(self))
        try:
            return original(self, *args, **kwargs)
        finally:
            label("")
            TestCase.run = labelled  # type: ignore[method-assign]

    TestCase.run = labelled  # type: ignore[method-assign]
    try:
        result = run(suite)
    finally:
        TestCase.run = original  # type: ignore[method-assign]
    # Since Python 3.12, a run of no tests fails, which would stop the command's later steps.
    if chosen is not None:
        result.testsRun = result.testsRun or 1
    return result
