"""Writing files whole or not at all, and naming things by their content."""

import csv
import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from reidprep.support.errors import UserError

type AnyPath = str | os.PathLike[str]

BYTES_SEARCHED_FOR_MARK = 65536


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Let one process at a time work on `path`. Unless told to `wait`, the others get `BlockingIOError`.

    The lock dies with its holder, however that ends, and leaves no file among the user's outputs.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_name(f".{path.name.lstrip('.')}.lock")
    while True:
        with lock.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not _is_still_at(lock, file.fileno()):  # the holder before us removed it
                continue
            try:
                yield
            finally:
                lock.unlink(missing_ok=True)
            return


def _is_still_at(path: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and rename it to `path` if the block succeeds.

    Writers of one path take turns, so the scratch name can be fixed and a killed writer's leftovers are cleared by
    the next. A file that is replaced keeps its permissions, and a symbolic link has its target replaced.
    """
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise UserError(f"{path} is not a regular file, and will not be replaced.")
    partial = path.with_name(f".{path.name}.partial")
    with locked(partial):
        try:
            partial.unlink(missing_ok=True)
            if path.exists():
                partial.touch(0o600)  # until it has the old file's permissions
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            if path.exists():
                with suppress(PermissionError):
                    os.chown(partial, -1, path.stat().st_gid)
                shutil.copymode(path, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def check_replaceable(path: Path, description: str, mark: bytes) -> None:
    """Refuse to write over a file, unless it is empty or has near its start or end the `mark` of its kind."""
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open("rb") as file:
        start = file.read(BYTES_SEARCHED_FOR_MARK)
        file.seek(max(0, path.stat().st_size - BYTES_SEARCHED_FOR_MARK))
        if mark not in start and mark not in file.read():
            raise UserError(f"{path} is not {description}. It will not be replaced: choose another name.")


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` with `content`, or leave it as it was."""
    with replacing(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def write_json(path: Path, value: Any) -> None:
    """The same for JSON."""
    write_whole(path, json.dumps(value, indent=2) + "\n")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """The same for a table, whose columns are the first row's keys."""
    with replacing(path) as partial, partial.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def file_sha256(path: Path) -> str:
    """The SHA-256 of a file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*values: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def as_path(given: AnyPath, name: str) -> Path:
    """A path, as a caller from Python gives the argument `name`."""
    if not isinstance(given, str | os.PathLike):
        raise UserError(f"{name} must be a path, not a {type(given).__name__}.")
    return Path(given)


def as_paths(given: AnyPath | Iterable[AnyPath], name: str) -> list[Path]:
    """The same for one path or several."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [as_path(given, name)]
    return [as_path(path, name) for path in given]
