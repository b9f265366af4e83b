"""Compiling a function with Numba, behind a disk cache that can neither fail a job nor serve the wrong code."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile


def compiled(uses: Sequence[ModuleType] = (), **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """As `numba.njit(nogil=True, cache=True)`. `uses` lists the other modules whose code the function takes in."""

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher: Any = numba.njit(nogil=True, **options)(function)
        # With no folder to write to, each process compiles for itself.
        with suppress(Exception):
            sources = [inspect.getfile(function), *map(inspect.getfile, uses)]
            dispatcher._cache = _Cache(function, [*map(Path, sources)])
        return dispatcher

    return decorate


class _Cache(FunctionCache):
    """Names each file after all that its code depends on.

    Numba watches only the function's own source file. It also numbers its files without a lock, so two processes
    that compile at once can leave the code for one dtype under the name of another.
    """

    def __init__(self, function: Callable[..., Any], sources: list[Path]) -> None:
        super().__init__(function)
        self._sources = [source.read_bytes() for source in sources]

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            self._choose_file(signature, context.codegen())
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            self._choose_file(signature, result.codegen)
            self.flush()  # in case the index is damaged
            super().save_overload(signature, result)

    def _choose_file(self, signature: Any, codegen: Any) -> None:
        """Numba holds its compiler lock here."""
        key = repr((numba.__version__, signature, codegen.magic_tuple(), self._sources))
        name = f"{self._impl.filename_base}-{hashlib.sha256(key.encode()).hexdigest()[:20]}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, None)
