"""Says which of the named distributions nothing else in the environment can use.

The arguments are three lists of names: the project's own, those that it declares, and those in
question. For each unused one it prints `unused NAME MODULE...`, with the modules that go with it.
"""

from __future__ import annotations

import glob
import os
import re
import sys
from importlib.metadata import Distribution, distributions


def normal(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def modules_of(dist: Distribution) -> set[str]:
    paths = [it.parts for it in dist.files or () if it.suffix in (".py", ".so")]
    return {it[0].split(".")[0] for it in paths} - {""}


def is_only_imported(dist: Distribution) -> bool:
    """A tool, a plugin or a package of data works without that."""
    paths = [it.parts[0] for it in dist.files or ()]
    is_started = any(it == ".." or it.endswith(".pth") for it in paths)
    return bool(modules_of(dist)) and not dist.entry_points and not is_started


def is_named_in(modules: set[str], others: list[Distribution]) -> bool:
    """A library may use a package if it finds it, and not declare that."""
    names = "|".join(map(re.escape, modules))
    sign = re.compile(rf"""(import |from |["'])({names})\b""".encode())
    for file in (it for dist in others for it in dist.files or ()):
        path = str(file.locate())
        if path.endswith(".py") and os.path.isfile(path):
            with open(path, "rb") as source:
                if sign.search(source.read()):
                    return True
    return False


def brought_by(name: str) -> set[str]:
    """The project may use one of these without declaring it."""
    names = [name]
    for each in names:
        lines = [it for dist in installed.get(each, ()) for it in dist.requires or ()]
        needs = {normal(it) for it in lines if "extra" not in it.partition(";")[2]}
        names.extend(needs.difference(names, declared))
    return {
        it
        for each in names
        for dist in installed.get(each, ())
        for it in modules_of(dist)
    }


own, declared, asked = (it.split() for it in sys.argv[1:])
unit = glob.escape(os.environ.get("HEDGEROW_ENV", "."))
roots = [unit, ".venv", "venv", ".tox/*", ".nox/*"]
folders = [it for root in roots for it in glob.glob(f"{root}/lib/*/site-packages")]
installed: dict[str, list[Distribution]] = {}
for found in distributions(path=folders):
    # setup.py does not give the project's name, but an installed checkout records its origin.
    if '"dir_info"' not in (found.read_text("direct_url.json") or ""):
        installed.setdefault(normal(found.metadata["Name"] or ""), []).append(found)
for asked_name in installed.keys() & asked:
    # An installer's copies of other packages name much that the project never loads.
    ignored = (asked_name, "pip", "setuptools", *own)
    rest = [
        it for key, dists in installed.items() if key not in ignored for it in dists
    ]
    if (
        all(map(is_only_imported, installed[asked_name]))
        and all(normal(it) != asked_name for dist in rest for it in dist.requires or ())
        and not is_named_in(modules_of(installed[asked_name][0]), rest)
    ):
        print("unused", asked_name, *sorted(brought_by(asked_name)))
