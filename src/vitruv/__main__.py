import gc
import signal

OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""At Python's own 700, searching the imported libraries for cycles takes a tenth of a short run."""


def main() -> None:
    # Until the command line is loaded, there is nothing to save and Ctrl-C need only end the process.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    from vitruv.cli.main import main

    main()


if __name__ == "__main__":
    main()
