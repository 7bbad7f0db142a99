"""Reading text and writing files, so that a failure names the file and loses nothing."""

import gzip
import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from divergences.errors import InputError, TooLargeError

MAX_TEXT_BYTES = 2**28
PathLike = str | os.PathLike[str]


def read_text(path: Path) -> str:
    """A UTF-8 file, gzipped if its name ends in .gz."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
        if len(data) > MAX_TEXT_BYTES:
            raise TooLargeError(f"{path}: the limit is {MAX_TEXT_BYTES:,} bytes of text")
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text; save it as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary name with the same ending, which replaces ``path`` once it is complete."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder; give the name of a file")
    if target.exists() and not target.is_file():  # a pipe or a device must stay what it is
        yield target
        return
    target = target.resolve()
    temporary = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def write_text(path: Path, text: str) -> None:
    data = text.encode()
    with replacing(path) as temporary:
        temporary.write_bytes(
            gzip.compress(data, mtime=0) if path.suffix.lower() == ".gz" else data
        )
