"""What files hold besides readable numbers: words, and values that are refused."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from sciverify.data.boxes import from_array
from sciverify.data.errors import ReadError
from sciverify.data.field import Field
from sciverify.data.sources import Deferred, Read


@dataclass(slots=True, eq=False)
class Words(Field):
    """Text, such as a column of names, which must be equal. Its `source` only stands in for it.

    Two fields whose `words` compare equal are taken to have the same words, without calling them.
    """

    words: Callable[[], Sequence[str]] = list

    @classmethod
    def lazy(cls, shape: tuple[int, ...], words: Callable[[], Sequence[str]], **properties: Any) -> Words:
        return cls(
            shape,
            np.dtype(bool),
            Deferred(lambda: from_array(np.broadcast_to(False, shape))),
            words=words,
            **properties,
        )

    def to_numpy(self) -> np.ndarray:
        return np.array(self.words(), object).reshape(self.shape)


class Refused:
    """A source that cannot be read. It is a fault only where its field is compared, so a rule can skip it."""

    def __init__(self, cause: str) -> None:
        self.cause = cause

    def open(self) -> AbstractContextManager[Read]:
        raise ReadError(self.cause)

    def field(self) -> Field:
        return Field((), np.dtype(np.float64), self)
