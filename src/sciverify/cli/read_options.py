"""`--read KEY=VALUE`, which several commands take."""

from __future__ import annotations

import argparse
from typing import Any


def add_read_argument(parser: argparse.ArgumentParser) -> None:
    """`dict(args.read)` then holds the options."""
    parser.add_argument(
        "--read",
        action="append",
        default=[],
        type=_option,
        metavar="KEY=VALUE",
        help="a key of a [[read]] table for every file, such as dtype=float32 or 'shape=[64, 64]'",
    )


def _option(text: str) -> tuple[str, Any]:
    """The value is TOML, where text needs no quotes."""
    import tomllib

    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value
