"""Progress bars on standard error, drawn only where a caller asks for them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_SECONDS = 0.3
_showing = ContextVar("showing", default=False)
_inside_bar = ContextVar("inside_bar", default=False)


@contextmanager
def _setting(variable: ContextVar[bool], value: bool) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def show_progress(showing: bool = True) -> AbstractContextManager[None]:
    """Draw a bar for each slow job inside this block."""
    return _setting(_showing, showing)


def is_showing() -> bool:
    return _showing.get()


@contextmanager
def _bar() -> Iterator[Callable[[float, str], None]]:
    """A function that shows the share done, once the job proves slow. Inner jobs show none."""
    if not is_showing() or _inside_bar.get():
        yield lambda done, description: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    started = monotonic()
    bar = Progress(console=Console(stderr=True), redirect_stdout=False)
    task = bar.add_task("", total=1)

    def show(done: float, description: str) -> None:
        bar.update(task, completed=done, description=escape(description))
        if not bar.live.is_started and monotonic() - started > _QUIET_SECONDS:
            bar.start()

    try:
        with _setting(_inside_bar, True):
            yield show
    finally:
        if bar.live.is_started:
            bar.stop()


def track(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Yield the items, with a bar."""
    with _bar() as show:
        for count, item in enumerate(items, 1):
            yield item
            show(count / total, description)


def track_stages(stages: Iterable[tuple[float, str]]) -> None:
    """Run a job of unknown length, which yields its share done and a description."""
    with _bar() as show:
        for stage in stages:
            show(*stage)
