"""The arguments that several commands take."""

from __future__ import annotations

import argparse
from typing import Any

RUN = "a folder, a file, or a stem such as T.0000000120"


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", metavar="NAME", help="read the files in this format")


def add_read(parser: argparse.ArgumentParser) -> None:
    """`dict(args.read)` then holds the options."""
    text = "a key of a [[read]] table for every file, such as dtype=float32 or 'shape=[64, 64]'"
    parser.add_argument("--read", action="append", default=[], type=_option, metavar="KEY=VALUE", help=text)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_task(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--reference", required=True, metavar="DIR", help="the right output, with a sub-folder for each case")
    add("--rubrics", "--checks-dir", metavar="DIR", help="holds <case>/rubric.toml or rubric.json")
    add("--profile", metavar="NAME", help="how findings become scores: a name or a .toml file; by default inferred")
    add("--case", action="append", metavar="NAME", help="take this case; by default all")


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
