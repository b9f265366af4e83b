"""The packages of the ``answers`` extra, each loaded when a job needs it."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sciverify.answers.limits import untimed
from sciverify.data.errors import SciverifyError
from sciverify.data.extras import missing

PACKAGES = ("markdown_it", "mdit_py_plugins", "mpmath", "pint", "pylatexenc", "rdkit", "sympy")


class MissingExtra(SciverifyError):
    """A package of the ``answers`` extra is not installed."""


def _missing(module: str) -> MissingExtra:
    return MissingExtra(str(missing(module, "answers")))


@cache
def load(module: str) -> Any:
    try:
        with untimed():
            return import_module(module)
    except ModuleNotFoundError as error:
        raise _missing(module.partition(".")[0]) from error


@cache
def require_extra() -> None:
    """Stop before a long job in which a missing package would turn right answers into zero rewards."""
    for package in PACKAGES:
        if find_spec(package) is None:
            raise _missing(package)
