"""Makes pytest and unittest write a line of JSON for each result.

It is active only while hedgerow's wrappers are on PATH, the one variable that tox, nox and
hatch always pass on.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WRAPPERS = "/hedgerow-test-runners"


class Report:
    """While it is open the wrappers are off PATH, so runs that tests start report nothing."""

    def __init__(self, wrappers: str) -> None:
        from json import JSONEncoder

        # Tests may replace `open` and `json`, so both are used before any test runs.
        self.encode = JSONEncoder().encode
        scratch = os.path.dirname(wrappers)
        path = f"{scratch}/reports/lines.{os.urandom(8).hex()}"
        self.file = open(path, "ab", buffering=0)  # noqa: SIM115
        self.saved = {
            it: os.environ[it] for it in ("PATH", "PYTHONPATH") if it in os.environ
        }
        self.ours = (wrappers, f"{scratch}/python")
        self.hide_wrappers()

    def hide_wrappers(self) -> None:
        for name, value in self.saved.items():
            kept = (it for it in value.split(":") if it not in self.ours)
            os.environ[name] = ":".join(kept)
            if not os.environ[name]:
                del os.environ[name]

    @staticmethod
    def start() -> Report | None:
        for folder in os.environ.get("PATH", "").split(":"):
            if folder.endswith(WRAPPERS):
                try:
                    return Report(folder)
                except OSError:
                    break
        return None

    def write(self, **fields: object) -> None:
        """A line without an outcome says that the test has started."""
        for key, value in fields.items():
            if isinstance(value, str):
                # JSON parsers refuse lone surrogates.
                fields[key] = value.encode("utf-8", "backslashreplace").decode()
        self.file.write(self.encode(fields).encode() + b"\n")

    def close(self) -> None:
        self.file.close()
        os.environ.update(self.saved)


def explanation(summary: str, details: str) -> str:
    """The end of a traceback says the most."""
    end = details[-1300:]
    if len(details) > len(end):
        end = end.partition("\n")[2] or end
    return summary.strip()[:600] + "\n" + end


class PytestPlugin:
    report: Report | None = None
    root = ""

    def pytest_configure(self, config: Any) -> None:
        listing = ("collectonly", "help", "markers", "showfixtures", "version")
        if any(getattr(config.option, it, False) for it in listing):
            return
        self.report = Report.start()
        if self.report:
            config.add_cleanup(self.report.close)
            self.root = str(getattr(config, "rootpath", None) or config.rootdir)
            config.option.continue_on_collection_errors = True
            config.option.maxfail = 0
            if tests_only:
                chooser = tests_only.PytestChooser(config, self.report, self.root)
                config.pluginmanager.register(chooser, "hedgerow-chosen-tests")
            # An xdist worker's results are written by its parent.
            if hasattr(config, "workerinput"):
                self.report = None

    def write(self, node: str, **fields: object) -> None:
        if self.report:
            file, _, name = node.partition("::")
            self.report.write(file=os.path.join(self.root, file), name=name, **fields)

    def write_failure(self, report: Any) -> None:
        details = report.longreprtext
        crash = getattr(report.longrepr, "reprcrash", None)
        errors = [it[1:] for it in details.splitlines() if it.startswith("E ")]
        summary = crash.message if crash else "".join(errors[-1:])
        self.write(
            report.nodeid,
            outcome="failed",
            seconds=getattr(report, "duration", None),
            message=explanation(summary, details),
        )

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.write_failure(report)
        elif report.skipped:
            self.write(report.nodeid, outcome="skipped")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.write(nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.write_failure(report)
        elif report.skipped or (report.passed and report.when == "call"):
            self.write(
                report.nodeid,
                outcome=report.outcome,
                seconds=report.duration,
                expected=hasattr(report, "wasxfail"),
            )


def patch_pytest(module: Any) -> None:
    original = module.get_config

    def get_config(*args: Any, **kwargs: Any) -> Any:
        config = original(*args, **kwargs)
        if WRAPPERS in os.environ.get("PATH", ""):
            config.pluginmanager.register(PytestPlugin(), "hedgerow-test-reports")
            if tests_only:
                config.pluginmanager.register(tests_only.WithoutPytestCov())
        return config

    module.get_config = get_config


def unittest_id(test: Any) -> str:
    # A subtest counts towards its test.
    is_subtest = any(it.__name__ == "_SubTest" for it in type(test).__mro__)
    name = str((test.test_case if is_subtest else test).id())
    for prefix in ("unittest.loader._FailedTest.", "unittest.loader.ModuleSkipped."):
        name = name.replace(prefix, "")
    script = os.path.basename(getattr(sys.modules["__main__"], "__file__", "__main__"))
    return name.replace("__main__.", os.path.splitext(script)[0] + ".")


def observe(result: Any, report: Report) -> Any:
    """Wraps the methods of one result, whose class may be the project's own."""
    from time import perf_counter
    from traceback import format_exception_only
    from unittest import TestResult

    formatter: Any = TestResult()
    started: dict[str, float] = {}

    def record(method: str, outcome: str | None, test: Any, *details: Any) -> None:
        name = unittest_id(test)
        if not outcome:
            started[name] = perf_counter()
            report.write(name=name)
            return
        message = None
        if method == "addUnexpectedSuccess":
            message = "It passed, but is marked as an expected failure."
        elif outcome == "failed":
            error = details[-1]
            if error is None:
                return
            summary = format_exception_only(error[0], error[1])[-1]
            if method == "addSubTest":
                summary = f"{summary.strip()}\n{details[0]}"
            message = explanation(summary, formatter._exc_info_to_string(error, test))
        seconds = perf_counter() - started[name] if name in started else None
        report.write(
            name=name,
            outcome=outcome,
            seconds=seconds,
            message=message,
            expected=method == "addExpectedFailure",
        )

    def wrap(method: str, outcome: str | None) -> None:
        original = getattr(result, method)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            returned = original(*args, **kwargs)
            record(method, outcome, *args, *kwargs.values())
            return returned

        setattr(result, method, wrapper)

    for method, outcome in {
        "startTest": None,
        "addSuccess": "passed",
        "addSkip": "skipped",
        "addExpectedFailure": "skipped",
        "addError": "failed",
        "addFailure": "failed",
        "addSubTest": "failed",
        "addUnexpectedSuccess": "failed",
    }.items():
        if hasattr(result, method):
            wrap(method, outcome)
    return result


def patch_unittest(module: Any) -> None:
    original = module.TextTestRunner.run

    def run(self: Any, test: Any) -> Any:
        report = Report.start()
        if not report:
            return original(self, test)
        make = self._makeResult
        self._makeResult = lambda: observe(make(), report)
        self.failfast = False
        try:
            if tests_only:
                return tests_only.run_unittest(lambda it: original(self, it), test)
            return original(self, test)
        finally:
            self._makeResult = make
            report.close()

    module.TextTestRunner.run = run


PATCHES = {"_pytest.config": patch_pytest, "unittest.runner": patch_unittest}


class PatchOnImport:
    """Waits for the runners to be imported, so that other programs start as fast as before."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in PATCHES:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        class Loader(SourceFileLoader):
            def exec_module(self, module: Any) -> None:
                super().exec_module(module)
                PATCHES[name](module)

        spec = PathFinder.find_spec(name, path, target)
        if not spec or type(spec.loader) is not SourceFileLoader:
            return None
        spec.loader = Loader(name, spec.loader.path)
        return spec


def load_tests_only() -> Any:
    folders = os.environ["PATH"].split(":")
    scratch = next((os.path.dirname(it) for it in folders if it.endswith(WRAPPERS)), "")
    if not os.path.exists(f"{scratch}/tests-only"):
        return None
    module = type(sys)("_hedgerow_tests_only")
    module.__dict__.update(scratch=scratch, unittest_id=unittest_id)
    with open(f"{scratch}/support/python-tests-only.py", "rb") as source:
        exec(compile(source.read(), "<hedgerow>", "exec"), module.__dict__)  # noqa: S102
    module.skip_linters()
    return module


if WRAPPERS in os.environ.get("PATH", ""):
    tests_only = load_tests_only()
    sys.meta_path.insert(0, PatchOnImport())
    for imported in PATCHES.keys() & sys.modules.keys():
        PATCHES[imported](sys.modules[imported])
