"""Which files a program may touch, and writing that never leaves half a file."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from bayesdsl.diagnostics import BayesError, Source, Span, error, listing, nearest

MAX_MODEL_BYTES = 256 * 2**20


def file_error(action: str, path: object, cause: OSError) -> BayesError:
    return error("file", f"cannot {action} {path}: {(cause.strerror or str(cause)).lower()}")


def check_file_name(name: str) -> None:
    if "\0" in name or not name or len(name) > 4096:
        raise error("file", "this is not a possible name for a file")
    try:
        os.fsencode(name)
    except UnicodeEncodeError:
        message = f"this system's encoding of file names cannot spell {name}"
        raise error("file", message, hint="start Python with  PYTHONUTF8=1") from None


def read_bytes(path: Path) -> bytes:
    """The whole of a program or a model file."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > MAX_MODEL_BYTES else file.read((size or MAX_MODEL_BYTES) + 1)
    except FileNotFoundError:
        raise _not_found(path) from None
    except OSError as cause:
        raise file_error("read", path, cause) from None
    if max(size, len(content)) > MAX_MODEL_BYTES:
        raise too_large(path)
    return content


def read_standard_input() -> bytes:
    content = sys.stdin.buffer.read(MAX_MODEL_BYTES + 1)
    if len(content) > MAX_MODEL_BYTES:
        raise too_large("the input")
    return content


def too_large(subject: object) -> BayesError:
    return error("too-large", f"{subject} is larger than the limit of {MAX_MODEL_BYTES >> 20} MB")


def check_encoding(encoding: str) -> None:
    try:
        b"\xff".decode(encoding, "replace")
    except (LookupError, TypeError, ValueError):
        hint = 'for example  encoding = "gbk"  or  encoding = "windows-1252"'
        raise error("encoding", f"the encoding {encoding} is not known", hint=hint) from None


def source_of(name: str, text: str) -> Source:
    return Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def decode_program(name: str, content: bytes) -> Source:
    try:
        return source_of(name, content.decode("utf-8"))
    except UnicodeDecodeError as cause:
        source = source_of(name, content.decode("utf-8", "replace"))
        start = len(source_of(name, content[: cause.start].decode("utf-8")).text)
        place = Span(source, start, start + 1)
        raise error("encoding", "this file is not UTF-8", place, "save it as UTF-8") from None


def _not_found(path: Path) -> BayesError:
    neighbours = os.listdir(path.parent) if os.access(path.parent, os.R_OK) else []
    by_stem = {
        Path(name).stem: name for name in sorted(neighbours, key=lambda n: n.endswith(path.suffix))
    }
    similar = by_stem.get(nearest(path.stem, by_stem) or "")
    hint = f'did you mean  "{path.with_name(similar)}"' if similar else None
    return error("file", f"there is no file {path}", hint=hint)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path with the same ending, which takes the place of `path` on success."""
    check_file_name(str(path))
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{os.urandom(6).hex()}{path.suffix}")
    try:
        try:
            scratch.touch(exist_ok=False)
            if target.exists():
                scratch.chmod(target.stat().st_mode & 0o777)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as cause:
        raise file_error("write", path, cause) from None


def check_ending(path: Path, endings: Collection[str]) -> None:
    if path.suffix.lower() not in endings:
        raise error(
            "file-ending",
            f"the ending of {path.name} is not one that can be written here",
            hint=f"end the name with {listing(endings, 'or')}",
        )


class Files:
    """The files of one program. With no folder, as for text given to Python, there are none."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._read: set[str] = set()
        self.last_output = Path()
        """What `writable` gave last: after a command, the file that it wrote."""

    def moved_to(self, folder: Path | None) -> Files:
        moved = Files(folder)
        moved._read.update(self._read)
        return moved

    def _locate(self, name: str, folder: Path | None) -> Path:
        if folder is None:
            raise error(
                "file-access",
                f'a program given as text may not touch the file "{name}"',
                hint='pass  folder="."  to say where its files are',
            )
        check_file_name(name)
        return folder / name

    def protect(self, path: Path) -> None:
        """Marks a file as one that the program reads, and so never writes."""
        self._read.add(os.path.realpath(path))

    def readable(self, name: str, folder: Path | None = None) -> Path:
        """`folder` is that of an imported program, where the name stands in one."""
        path = self._locate(name, folder or self.folder)
        if not os.path.exists(path):
            raise _not_found(path)
        if not os.path.isfile(path):
            raise error("file", f"{path} is not a file")
        self.protect(path)
        return path

    def writable(self, name: str, endings: Collection[str], folder: Path | None = None) -> Path:
        """Call it when checking a command, and again just before `replacing` the file."""
        folder = folder or self.folder
        path = self._locate(name, folder)
        check_ending(path, endings)
        real = Path(os.path.realpath(path))
        check_ending(real, endings)
        if not any(real.is_relative_to(os.path.realpath(root)) for root in (folder or ".", ".")):
            raise error(
                "file-access",
                f"{name} lies outside the program's folder and the working directory",
                hint=f'write it beside the program:  "{path.name}"',
            )
        self.refuse_if_read(path)
        if not os.path.isdir(real.parent):
            raise error("file", f"there is no folder {path.parent}", hint="create it first")
        self.last_output = path
        return path

    def refuse_if_read(self, path: Path) -> None:
        if os.path.exists(path) and any(os.path.exists(p) and path.samefile(p) for p in self._read):
            raise error(
                "file-access",
                f"{path} is a file that this program reads, so it is not written over",
                hint=f'choose another name:  "{path.stem}-new{path.suffix}"',
            )
