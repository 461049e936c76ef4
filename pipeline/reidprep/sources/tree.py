"""One way to list and read files, whether they lie in a folder or in a zip."""

import os
import posixpath
import unicodedata
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from reidprep.sources.records import MAX_ROWS, limit_rows
from reidprep.support.console import printable, warn
from reidprep.support.errors import UserError, bullets
from reidprep.support.images import MAX_FILE_BYTES, is_image_name

MAX_UNPACKED_BYTES = 2**40
CLUTTER = {"__MACOSX", "@eaDir"}


def is_clutter(name: str) -> bool:
    """Hidden files, and the folders that archivers and file servers add."""
    return name.startswith(".") or name in CLUTTER


class Tree(ABC):
    """Files by name. Names use forward slashes and are relative to `prefix`."""

    def __init__(self, path: Path, prefix: str = "") -> None:
        self.path, self.prefix = path, prefix

    def __str__(self) -> str:
        return str(self.path / self.prefix)

    @cached_property
    def _every_name(self) -> list[str]:
        names = list(islice(self._walk(), MAX_ROWS + 1))
        limit_rows(len(names), self)
        return sorted(names)

    def names(self) -> list[str]:
        """Every file's name, in order."""
        return [name.removeprefix(self.prefix) for name in self._every_name if name.startswith(self.prefix)]

    def descend(self, folder: str) -> None:
        """Make names relative to `folder`, and leave out the files beyond it."""
        self.prefix += folder.strip("/") + "/"

    def read(self, name: str) -> bytes:
        """A `UserError` gives the cause, and the caller adds the name."""
        try:
            if self._stat(name)[0] > MAX_FILE_BYTES:
                raise UserError(f"larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
            return self._read(name)
        except UserError:
            raise
        except FileNotFoundError, KeyError, ValueError:
            raise UserError("no such file") from None
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise UserError(getattr(error, "strerror", None) or f"cannot be unpacked ({error})") from None

    def read_text(self, name: str) -> str:
        """A file in UTF-8, UTF-16 or Windows-1252."""
        try:
            text = from_bytes(self.read(name), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
        except UserError as error:
            raise UserError(f"{self}/{name}: {error}") from None
        if text is None:
            raise UserError(f"{self}/{name} is not text. Save it as UTF-8.")
        return str(text)

    def fingerprint(self, name: str) -> tuple[int, ...]:
        """Numbers that change whenever the file does, found without reading it."""
        try:
            return self._stat(name)
        except OSError, KeyError, ValueError:
            return ()

    @abstractmethod
    def _walk(self) -> Iterator[str]: ...

    @abstractmethod
    def _stat(self, name: str) -> tuple[int, ...]:
        """The size in bytes, then other marks of a change."""

    @abstractmethod
    def _read(self, name: str) -> bytes: ...


class Folder(Tree):
    """A folder on disk."""

    def _walk(self) -> Iterator[str]:
        return walk(self.path)

    def _stat(self, name: str) -> tuple[int, ...]:
        status = self._file(name).stat()
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _read(self, name: str) -> bytes:
        file = self._file(name)
        if not file.is_file():
            raise UserError("not a regular file")
        return file.read_bytes()

    def _file(self, name: str) -> Path:
        return Path(self.path, self.prefix, name)


class Archive(Tree):
    """A zip, read in place. A name can only ever resolve to one of its own entries."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            self._zip = zipfile.ZipFile(path)
        except zipfile.BadZipFile:
            raise UserError(f"{path} is not a whole zip file. Copy or download it again.") from None
        files = [entry for entry in self._zip.infolist() if not entry.is_dir()]
        if sum(entry.file_size for entry in files) > MAX_UNPACKED_BYTES:
            raise UserError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**40} TiB.")
        self._entries = {_entry_name(entry.filename): entry for entry in files}
        if outside := [name for name in self._entries if name.startswith(("/", "../"))]:
            raise UserError(f"{path} has entries that point outside it. Zip it afresh:{bullets(outside)}")
        if len(self._entries) < len(files):
            hidden = (entry.filename for entry in files if self._entries[_entry_name(entry.filename)] is not entry)
            raise UserError(f"{path} holds these names twice. Zip it afresh:{bullets(hidden)}")

    def _walk(self) -> Iterator[str]:
        return (name for name in self._entries if not any(map(is_clutter, name.split("/"))))

    def _stat(self, name: str) -> tuple[int, ...]:
        entry = self._entries[_entry_name(self.prefix + name)]
        return entry.file_size, entry.CRC

    def _read(self, name: str) -> bytes:
        entry = self._entries[_entry_name(self.prefix + name)]
        with self._zip.open(entry) as file:
            return file.read(entry.file_size + 1)  # bounded, even if the entry understates its size


def walk(folder: Path, parents: tuple[Path, ...] = ()) -> Iterator[str]:
    """The relative name of each file below `folder`. Links are followed, but not round a loop."""
    if (real := folder.resolve()) in parents:
        return
    for entry in list(os.scandir(folder)):
        if is_clutter(entry.name):
            continue
        if entry.is_dir():
            yield from (f"{entry.name}/{name}" for name in walk(Path(entry), (*parents, real)))
        else:
            yield entry.name


def images_in(folder: Path) -> list[Path]:
    """The images below `folder`, in name order. Other files are counted in a warning."""
    names = sorted(walk(folder))
    images = [folder / name for name in names if is_image_name(name)]
    remarks = remark_on_left_out(name for name in names if not is_image_name(name))
    if not images:
        raise UserError(" ".join([f"There are no images in {folder}.", *remarks]))
    for remark in remarks:
        warn(printable(f"{folder}: {remark}"))
    return images


def remark_on_left_out(names: Iterable[str]) -> list[str]:
    """A remark that counts these files by suffix, or none if there are none."""
    counts = Counter(posixpath.splitext(name)[1].lower() or "with no suffix" for name in names)
    counted = ", ".join(f"{count:,} {suffix}" for suffix, count in counts.most_common())
    return [f"These files are left out: {counted}."] if counts else []


def _entry_name(name: str) -> str:
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))
