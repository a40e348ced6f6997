"""Make a scheduler's SIGTERM, and a closed terminal, clean up as Ctrl-C does."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_received: list[int] = []


def interrupting_signal() -> int | None:
    """Engines and models turn the KeyboardInterrupt into errors of their own; this still knows."""
    return _received[0] if _received else None


def _interrupt(number: int, _: object) -> None:
    _received.append(number)
    raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    _received.clear()
    in_main = threading.current_thread() is threading.main_thread()
    heeded = (s for s in _SIGNALS if in_main and signal.getsignal(s) != signal.SIG_IGN)
    before = {number: signal.signal(number, _interrupt) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
