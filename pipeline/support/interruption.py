"""Make a scheduler's SIGTERM, and a closed terminal, clean up as Ctrl-C does."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = [kind for kind in signal.Signals if kind.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_received: list[int] = []


def interrupting_signal() -> int | None:
    """Engines and models turn the KeyboardInterrupt into errors of their own; this still knows."""
    return _received[0] if _received else None


def forget_interruption() -> None:
    """For work that has dealt with one, and goes on."""
    _received.clear()


def _interrupt(number: int, _: object) -> None:
    _received.append(number)
    raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    _received.clear()
    before = {}
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        for number in _SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                before[number] = signal.signal(number, _interrupt)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
