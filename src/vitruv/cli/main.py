"""The entry point, and what each kind of fault does to the exit code."""

import errno
import gc
import io
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from vitruv.cli.output import report_problems, say, showing_warnings
from vitruv.errors import IncompleteError, SetupError, quoted
from vitruv.version import __version__

BUG, BAD_SETUP, INCOMPLETE, INTERRUPTED, CLOSED_PIPE = 1, 2, 3, 130, 141
OBJECTS_BETWEEN_COLLECTIONS = 20_000
CONTINUE = "The same command continues the run, and reuses what --out has stored."
COMMANDS = {
    "demo": ("demo:demo", "Score and compare two synthetic methods, and write their report."),
    "list": ("commands:list_protocols", "List the protocols."),
    "describe": ("commands:describe", "Show a protocol's file layout, options, metrics and units."),
    "example": ("commands:example", "Write a small synthetic gt and pred, and print the command that scores them."),
    "prepare": ("commands:prepare", "Write what a generator must be given for each case and run."),
    "check": ("commands:check", "Report every problem with the inputs at once, without scoring."),
    "score": ("commands:score", "Score predictions against ground truth."),
    "testbench": ("testbench:app", "Fetch MultiHuman-Testbench, or build a bench from your own faces."),
    "compare": ("comparing:compare", "Make one table of runs, with paired tests of each against the first."),
    "view": ("viewing:view", "Look at runs in a browser, with every case drawn for every method."),
    "report": ("viewing:report", "Write runs and their comparison into one HTML file."),
    "methods": ("comparing:methods", "Print a paragraph on the runs for a paper's methods section."),
    "generate": ("generate:generate", "Generate a bench's images, or one image, with or without regional isolation."),
    "client": ("client:client", "Print one file that gives Evaluator and save to Python 3.7 or later."),
    "completion": ("completion:completion", "Print a script that lets your shell complete these commands."),
}
WITH_PROTOCOL_FLAGS = ("prepare", "check", "score")
WITH_PROTOCOL = ("describe", "example", *WITH_PROTOCOL_FLAGS)

_interrupted = threading.Event()


def main() -> NoReturn:
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:  # closed by whoever started us
            setattr(sys, stream, io.StringIO())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as for a job in the background
        signal.signal(signal.SIGINT, _interrupt)
    # Imports make many objects and no garbage. The default would search them for cycles after every 700.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    code = run(sys.argv[1:])
    if code in (INCOMPLETE, INTERRUPTED, CLOSED_PIPE):
        os._exit(code)  # a plain exit would wait for the cases that are still running, or flush where it cannot
    gc.freeze()  # or the exit would search every object of numba and SciPy for cycles
    sys.exit(code)


def _interrupt(*_: object) -> NoReturn:
    """Ctrl-C may strike in an import, a compiler's callback or a destructor, which disguise or swallow it."""

    def leave(*_: object) -> NoReturn:
        say(f"\ninterrupted. {CONTINUE}")
        os._exit(INTERRUPTED)

    _interrupted.set()
    sys.unraisablehook = leave
    signal.signal(signal.SIGINT, leave)
    raise KeyboardInterrupt


def run(arguments: Sequence[str]) -> int:
    try:
        _require_working_folder()
        try:
            with showing_warnings():
                parser(arguments)(arguments)
        finally:
            if _interrupted.is_set():
                raise KeyboardInterrupt
        sys.stdout.flush()
    except CycloptsError as error:
        report_problems([_misuse(error, arguments)])
        return BAD_SETUP
    except SetupError as error:
        report_problems(error.problems)
        return BAD_SETUP
    except IncompleteError as error:
        say(f"incomplete: {error}\n{CONTINUE}")
        return INCOMPLETE
    except MemoryError:
        say(f"incomplete: the memory ran out. A lower --jobs needs less.\n{CONTINUE}")
        return INCOMPLETE
    except KeyboardInterrupt:
        say(f"\ninterrupted. {CONTINUE}")
        return INTERRUPTED
    except BrokenPipeError:
        return CLOSED_PIPE
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            say(f"incomplete: {error.filename or 'the output'} could not be written: {error.strerror}.\n{CONTINUE}")
            return INCOMPLETE
        say(f"{traceback.format_exc()}\nThis is a bug in vitruv {__version__} or a plug-in. Please report the above.")
        return BUG
    return 0


def _require_working_folder() -> None:
    try:
        os.getcwd()
    except FileNotFoundError:
        raise SetupError("The working folder has been removed or replaced. `cd` to one that exists.") from None


def _misuse(error: CycloptsError, arguments: Sequence[str]) -> str:
    command, problem = list(error.command_chain or ()), str(error)
    if command and command[0] in WITH_PROTOCOL_FLAGS:
        command += arguments[1:2]  # the protocol, whose own options are in its help
    if isinstance(error, UnusedCliTokensError) and error.unused_tokens:
        problem = f"{quoted(error.unused_tokens[0])} follows no option. A path with a space in it needs quotes."
    return f"{problem}\n`{' '.join(['vitruv', *command])} --help` says what it takes."


def parser(arguments: Sequence[str]) -> App:
    """Every command, with the flags of the protocol that `arguments` name."""
    app = App(
        name="vitruv",
        help="Benchmark scores for generated and reconstructed people, with failures counted and honest intervals.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=False, json_list=False),
        print_error=False,
        exit_on_error=False,
        verbose=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    for position, (name, (function, summary)) in enumerate(COMMANDS.items()):
        if name in WITH_PROTOCOL_FLAGS and name in arguments[:1]:
            from vitruv.cli import commands, protocol_flags

            app.command(protocol_flags.extend(getattr(commands, name), summary, arguments), name=name)
        else:
            app.command(f"vitruv.cli.{function}", name=name, help=summary, sort_key=position)
    return app
