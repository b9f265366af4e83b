"""`--read KEY=VALUE`: an option of a `[[read]]` table, given on the command line."""

from __future__ import annotations

import argparse
import tomllib
from typing import Any


def add_read_option(parser: argparse.ArgumentParser) -> None:
    """`dict(args.read)` is then the options."""
    parser.add_argument(
        "--read",
        metavar="KEY=VALUE",
        type=_option,
        action="append",
        default=[],
        help="how to read a single file, as in a [[read]] table: dtype=f4, shape=[64,64], width=24",
    )


def _option(text: str) -> tuple[str, Any]:
    """A value that is not TOML is a string, which spares the quotes."""
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} must have the form KEY=VALUE")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
