"""The `sciverify` command. Each sub-command is a module with `add_arguments(parser)` and `run(args)`."""

from __future__ import annotations

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from sciverify import __version__
from sciverify.data import isolation
from sciverify.data.errors import SciverifyError
from sciverify.reports.terminal import printable

COMMANDS = {
    "compare": "compare a run with a reference",
    "grade": "score a candidate's cases and print its reward",
    "floor": "measure what the unfixed build earns",
    "show": "list what a file or folder holds",
    "calibrate": "write a rubric from runs that are known to be right",
    "audit": "check that a task is fit to train on",
    "batch": "grade a list of episodes, on all cores or on a cluster",
    "answers": "judge final answers against gold answers",
    "claims": "check a document's numerical claims against its tables",
}
CANNOT_JUDGE = 2
# With no width, argparse imports shutil and three compression libraries to ask for it.
_FORMATTER = partial(argparse.RawDescriptionHelpFormatter, width=100)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="sciverify",
        description="Is this simulation run numerically right, and what reward has it earned?",
        epilog="Example:\n  sciverify compare new-run/ reference-run/\n\nEach command has its own --help.",
        formatter_class=_FORMATTER,
    )
    parser.add_argument("--version", action="version", version=f"sciverify {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    chosen = [name for name in arguments[:1] if name in COMMANDS]
    for name in chosen or COMMANDS:
        command = commands.add_parser(name, help=COMMANDS[name], formatter_class=_FORMATTER)
        if chosen:
            module = import_module(f"sciverify.cli.{name}")
            command.description = module.__doc__
            module.add_arguments(command)
    if not arguments:
        parser.exit(CANNOT_JUDGE, parser.format_help())
    args, unknown = parser.parse_known_args(arguments)
    if unknown:
        commands.choices[args.command].error(f"unrecognized arguments: {printable(' '.join(unknown))}")
    try:
        return module.run(args)
    except (SciverifyError, OSError) as error:
        if isinstance(error, BrokenPipeError):
            raise
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        print(f"sciverify {args.command}: {printable(cause)}", file=sys.stderr)
        return CANNOT_JUDGE


def console() -> None:
    """The entry point of a process that runs one command, where start-up is most of the time."""
    # Nothing here needs BLAS threads, and starting them takes longer than a small comparison.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    isolation.may_fork = True
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = main()
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would try to flush once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = CANNOT_JUDGE
    except Exception:
        # Python's own status for a crash is 1, which would read as "different".
        sys.excepthook(*sys.exc_info())
        print("This is a bug in sciverify, not a verdict. Please report it with the lines above.", file=sys.stderr)
        status = CANNOT_JUDGE
    gc.freeze()
    sys.exit(status)
