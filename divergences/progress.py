"""Progress bars on standard error, drawn only where a caller asks for them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 0.3
_showing = ContextVar("showing", default=False)


@contextmanager
def show_progress(showing: bool = True) -> Iterator[None]:
    """Draw a bar for each slow job inside this block."""
    token = _showing.set(showing)
    try:
        yield
    finally:
        _showing.reset(token)


def track(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Yield the items, with a bar once they prove slow. Inner jobs draw none of their own."""
    if not _showing.get():
        yield from items
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    started = monotonic()
    bar = Progress(console=Console(stderr=True), redirect_stdout=False)
    task = bar.add_task(escape(description), total=total)
    try:
        with show_progress(False):
            for item in items:
                yield item
                bar.advance(task)
                if not bar.live.is_started and monotonic() - started > _QUIET_SECONDS:
                    bar.start()
    finally:
        if bar.live.is_started:
            bar.stop()
