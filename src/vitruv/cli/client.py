"""`vitruv client`: the one file that gives `Evaluator` and `save` to an old Python."""

import os
import sys
from importlib.resources import files

from vitruv.version import __version__


def client() -> None:
    """The child ignores the caller's PYTHONPATH and working folder, where the client itself is `vitruv`."""
    own_paths = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    start = f"import sys; sys.path += {own_paths!a}; from vitruv.serving import serve; serve()"
    command = [sys.executable, "-E", "-P", "-c", start]
    source = files("vitruv").joinpath("standalone.py").read_text("utf-8")
    source = source.replace("COMMAND: list[str] = []", f"COMMAND: list[str] = {command!a}", 1)
    print(source.replace('VERSION = ""', f"VERSION = {__version__!a}", 1), end="")
