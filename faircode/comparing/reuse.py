"""Keeping what was worked out from some counts, for just as long as those counts are in use."""

import weakref
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from faircode.counts import Counts

Result = TypeVar("Result")
# Enough for an audit's own rules, and a few other tolerances in its gate.
_MOST_KEPT = 4


class KeptWithCounts(Generic[Result]):
    """The last few results for each `Counts` object, which are dropped when it is.

    Counts are frozen, and changed ones are a new object, so a result cannot go out of date. A
    result must not refer to its `Counts`, or neither would ever be dropped.
    """

    def __init__(self) -> None:
        self._by_identity: dict[int, deque[tuple[object, Result]]] = {}

    def get(self, counts: Counts, settings: object, work_out: Callable[[], Result]) -> Result:
        """The result for these counts and equal settings. It is worked out if it is not kept."""
        identity = id(counts)
        if identity not in self._by_identity:
            self._by_identity[identity] = deque(maxlen=_MOST_KEPT)
            weakref.finalize(counts, self._by_identity.pop, identity, None)
        kept = self._by_identity[identity]

        for kept_settings, result in list(kept):  # a copy, since another thread may add to it
            if kept_settings == settings:
                return result
        result = work_out()
        kept.append((settings, result))
        return result
