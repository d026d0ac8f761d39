"""The files of a course export, in a folder, a tar or a zip. Nothing is unpacked under its own name."""

import lzma
import os
import posixpath
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from waypost_tables import files
from waypost_tables.limits import MB, SUBTITLE_BYTES
from waypost_tables.options import TableError

MARKERS = ("moodle_backup.xml", "imsmanifest.xml", "course.xml")
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".mbz", ".imscc")

MAX_FILES = 200_000
MAX_FILE_BYTES = 128 * MB
MAX_TEXT_BYTES = 2048 * MB
UNPACK_RATIO = 100  # A backup of nothing but XML unpacks to about 30 times its size.
UNPACK_FREE_BYTES = 64 * MB
REPEAT_BYTES = 64 * MB  # Many items may point at one file.
_TAR_HEADER_BYTES = 8192
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RecursionError,
    NotImplementedError,
)

Reader = Callable[[str], bytes]


class Package:
    """Names are relative to the folder that holds the marker, and only the package's own files have one."""

    def __init__(self, sizes: Mapping[str, int], read: Reader, allowed: int) -> None:
        marked = [name for name in sizes if posixpath.basename(name) in MARKERS and "__MACOSX" not in name]
        if not marked:
            raise TableError(
                f"this is no course export: it holds none of {', '.join(MARKERS)}. Unpack it and import the folder"
            )
        depth = min(name.count("/") for name in marked)
        top = [name for name in marked if name.count("/") == depth]
        if len(set(map(posixpath.dirname, top))) > 1:
            raise TableError("it holds several courses. Unpack it and import the folder")
        self.marker = min(map(posixpath.basename, top), key=MARKERS.index)
        self._root = posixpath.dirname(top[0])
        self._sizes, self._read = sizes, read
        self._unread, self._repeats = min(allowed, MAX_TEXT_BYTES), REPEAT_BYTES
        self._seen: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return self._stored_name(name) in self._sizes

    def read(self, name: str) -> bytes:
        """Raises FileError if the rest of the package is still of use, and otherwise TableError."""
        stored = self._stored_name(name)
        if stored not in self._sizes:
            raise FileError(f"{name} is not in the export")
        if (size := self._sizes[stored]) > MAX_FILE_BYTES:
            raise FileError(f"{name} is over the limit of {MAX_FILE_BYTES // MB} MB")
        if stored in self._seen:
            self._repeats -= size
        else:
            self._unread -= size
        self._seen.add(stored)
        if min(self._unread, self._repeats) < 0:
            raise _too_large()
        return self._read(stored)

    def _stored_name(self, name: str) -> str:
        name = _normal(name)
        return "" if name.startswith(("/", "../")) else posixpath.join(self._root, name)


class FileError(Exception):
    """One file of a package is missing or broken."""


def is_package(path: Path) -> bool:
    """A tar is known by its content too, since browsers make `course.tar (1).gz` of its name."""
    if path.is_dir():
        return any((path / marker).is_file() for marker in MARKERS)
    if not path.is_file():
        return False
    if path.name in MARKERS or path.name.lower().endswith(ARCHIVE_SUFFIXES):
        return True
    try:
        start = next(files.chunks(path, 512), b"")
    except (TableError, OSError):  # Reading it as a table will tell what is wrong.
        return False
    return start[257:262] == b"ustar"


@contextmanager
def open_package(path: Path) -> Iterator[Package]:
    allowed = max(UNPACK_FREE_BYTES, UNPACK_RATIO * path.stat().st_size)
    try:
        with ExitStack() as opened:
            if path.is_dir() or path.name in MARKERS:
                yield Package(*_folder(path if path.is_dir() else path.parent), MAX_TEXT_BYTES)
            elif opened.enter_context(path.open("rb")).read(2) == b"PK":
                yield Package(*_zip(opened.enter_context(zipfile.ZipFile(path))), allowed)
            else:
                yield Package(*_tar(path, allowed, opened), allowed)
    except _DAMAGE as error:
        raise TableError(
            f"the archive is damaged or cut short ({str(error).partition(chr(10))[0].rstrip(':')})"
        ) from error


def _folder(root: Path) -> tuple[dict[str, int], Reader]:
    root = root.resolve()
    sizes = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for file in (Path(folder, name) for name in names):
            if file.is_file() and (not file.is_symlink() or file.resolve().is_relative_to(root)):
                sizes[file.relative_to(root).as_posix()] = file.stat().st_size
        _check_count(len(sizes))
    return sizes, lambda name: (root / name).read_bytes()


def _zip(archive: zipfile.ZipFile) -> tuple[dict[str, int], Reader]:
    _check_count(len(archive.infolist()))
    members = {_normal(member.filename): member for member in archive.infolist() if not member.is_dir()}

    def read(name: str) -> bytes:
        member = members[name]
        # Python unpacks the other methods without a bound.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise TableError("the zip has a password or an unusual compression. Unpack it and import the folder")
        with archive.open(member) as file:
            return file.read(member.file_size)

    return {name: member.file_size for name, member in members.items()}, read


class _BoundedMember(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile's hook for subclasses. It would read an extended header of any size into memory."""
        extended = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE, tarfile.GNUTYPE_LONGNAME)
        if self.size < 0 or (self.type in (*extended, tarfile.GNUTYPE_LONGLINK) and self.size > _TAR_HEADER_BYTES):
            raise tarfile.ReadError("a header's size is out of range")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar(path: Path, allowed: int, opened: ExitStack) -> tuple[dict[str, int], Reader]:
    """A compressed tar can only be read in order, so its text files go, end to end, into one nameless file."""
    spool = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    sizes, offsets = {}, {}
    with tarfile.open(path, tarinfo=_BoundedMember) as archive:
        for count, member in enumerate(archive, 1):
            _check_count(count)
            if not member.offset_data <= archive.offset <= allowed or spool.tell() > MAX_TEXT_BYTES:
                raise _too_large()
            if not member.isfile() or member.issparse() or (file := archive.extractfile(member)) is None:
                continue
            name = _normal(member.name)
            sizes[name] = member.size
            if member.size <= (MAX_FILE_BYTES if name.endswith((".xml", ".html")) else SUBTITLE_BYTES):
                data = file.read()
                if b"\0" not in data[:1024] or data.startswith((b"\xff\xfe", b"\xfe\xff")):
                    offsets[name] = spool.tell(), len(data)
                    spool.write(data)
        archive.fileobj.read(MB)  # Past the padding, to gzip's checksum.

    def read(name: str) -> bytes:
        if name not in offsets:
            raise FileError(f"{name} is too large, or is not text")
        spool.seek(offsets[name][0])
        return spool.read(offsets[name][1])

    return sizes, read


def _normal(name: str) -> str:
    return posixpath.normpath(name.replace("\\", "/"))


def _check_count(count: int) -> None:
    if count > MAX_FILES:
        raise TableError(f"it holds over {MAX_FILES:,} files")


def _too_large() -> TableError:
    return TableError(
        f"it expands to over {UNPACK_RATIO} times its size or {MAX_TEXT_BYTES // MB:,} MB of text, "
        f"or repeats over {REPEAT_BYTES // MB} MB"
    )
