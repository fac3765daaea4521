"""Says which of the named distributions nothing else in the environment can use.

For each it prints `unused NAME MODULE...`, with the modules that it provides.
"""

import glob
import os
import re
import sys
from importlib.metadata import Distribution, distributions


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def modules_of(dist: Distribution) -> "set[str]":
    """Empty if it works without being imported, as a tool, a plugin or data does."""
    paths = [it.parts for it in dist.files or ()]
    if dist.entry_points or any(it[0] == ".." or it[0].endswith(".pth") for it in paths):
        return set()
    tops = {it[0].split(".")[0] for it in paths if it[-1].endswith((".py", ".so"))}
    return tops - {"__pycache__"}


def is_required(name: str, others: "list[Distribution]") -> bool:
    """Under any extra or marker."""
    lines = (line for it in others for line in it.requires or ())
    return any(normal(re.split(r"[^\w.-]", line)[0]) == name for line in lines)


def is_named_in(modules: "set[str]", others: "list[Distribution]") -> bool:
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


own, names = sys.argv[1].split(), sys.argv[2:]
unit = os.environ.get("HEDGEROW_ENV", ".")
roots = [glob.escape(unit), ".venv", "venv", ".tox/*", ".nox/*"]
folders = [it for root in roots for it in glob.glob(f"{root}/lib/*/site-packages")]
installed = [(normal(it.metadata["Name"] or ""), it) for it in distributions(path=folders)]
for name in names:
    copies = [modules_of(dist) for key, dist in installed if key == name]
    # An installer's copies of other packages name much that the project never loads.
    others = [dist for key, dist in installed if key not in (name, "pip", "setuptools", *own)]
    # setup.py does not give the project's name, but an installed checkout records its origin.
    others = [it for it in others if '"dir_info"' not in (it.read_text("direct_url.json") or "")]
    if copies and all(copies) and not is_required(name, others):
        modules = set().union(*copies)
        if not is_named_in(modules, others):
            print("unused", name, *sorted(modules))
