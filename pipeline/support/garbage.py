"""Spare the garbage collector the millions of objects that last until the process ends."""

import gc
import sys

_MANY_MODULES = 100


def collect_garbage_rarely() -> None:
    """For a process of our own. Imports and results would otherwise be scanned for seconds."""
    modules_seen = len(sys.modules)

    def pass_over_imports(phase: str, _: object) -> None:
        nonlocal modules_seen
        if phase == "start" and len(sys.modules) > modules_seen + _MANY_MODULES:
            modules_seen = len(sys.modules)
            gc.freeze()

    gc.set_threshold(200_000, 20, 20)
    gc.callbacks.append(pass_over_imports)
