"""Say what to install where a source needs a library that the base install lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from faircode.toolkit.basics import InputError


@contextmanager
def needing_extra(extra: str, what: str) -> Iterator[None]:
    """Around the imports. `what` starts the message, as in "A Delta table"."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f'{what} needs the extra `{extra}`: pip install "faircode-audit[{extra}]", or in the '
            f'project\'s folder pip install ".[{extra}]"'
        ) from error
