"""Loads the hook in a Python that has no copy of it, then that Python's own sitecustomize."""

import os
import sys

NAME = "_hedgerow_test_reports"
here = os.path.dirname(__file__)
sys.path[:] = [it for it in sys.path if it != here]

if sys.hexversion >= 0x03080000 and NAME not in sys.modules:
    hook = sys.modules[NAME] = type(sys)(NAME)
    with open(os.path.join(here, NAME + ".py"), "rb") as source:
        # Without a file name, coverage does not count it as the project's code.
        exec(compile(source.read(), "<hedgerow>", "exec"), hook.__dict__)  # noqa: S102

this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = this
