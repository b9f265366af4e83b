"""Each zone of a field is scanned apart. This saves reading, and unpacking, the same blocks for each."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from sciverify.data.field import Field
from sciverify.data.sources import InMemory, Read, Source
from sciverify.data.special import Words

_MOST_BLOCKS = 32  # of both sides together: 32 MB in double precision
Blocks = dict[tuple[object, int, int], np.ndarray]


class RecentBlocks:
    """The blocks that one comparison has read last. `keeping` gives a field that is read through them."""

    def __init__(self) -> None:
        blocks: Blocks = {}

        @lru_cache(4)  # the zones of a field must get the same one
        def keeping(field: Field) -> Field:
            plain = isinstance(field, Words) or type(field.source) is InMemory
            return field if plain else replace(field, source=_Kept(field.source, blocks))

        self.keeping = keeping


class _Kept:
    def __init__(self, source: Source, blocks: Blocks) -> None:
        self.source, self.blocks, self.token = source, blocks, object()

    @contextmanager
    def open(self) -> Iterator[Read]:
        with ExitStack() as stack:
            opened = cache(lambda: stack.enter_context(self.source.open()))

            def read(start: int, stop: int) -> np.ndarray:
                values = self.blocks.get((self.token, start, stop))
                if values is None:
                    for old in list(self.blocks)[: 1 - _MOST_BLOCKS]:
                        self.blocks.pop(old, None)  # another thread may have been quicker
                    values = self.blocks[self.token, start, stop] = opened()(start, stop).copy()
                return values

            yield read
