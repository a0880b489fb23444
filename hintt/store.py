"""What is already done, and writes that happen whole or not at all."""

import hashlib
import json
import logging
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)

_REMEMBER_DIGEST_FROM = 1 << 23  # Bytes; smaller files are quicker to read again.


def key(*parts: object) -> str:
    """A name for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def seed(*parts: object) -> int:
    return int(key(*parts)[:15], 16)


def digest(path: Path) -> str:
    """The SHA-256 of a file. A large file's is remembered until the file changes."""

    def compute() -> bytes:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest().encode()

    status = path.stat()
    if status.st_size < _REMEMBER_DIGEST_FROM:
        return compute().decode()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    known = Store(cache / "hintt" / "digests")
    name = key(str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if (value := known.get(name)) is None:
        value = compute()
        with suppress(OSError):  # A read-only home only costs time.
            known.put(name, value)
    return value.decode()


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}{''.join(path.suffixes[-2:])}")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            shutil.rmtree(path)
        draft.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # A failed write names no file.
        raise
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    with whole(path) as draft, draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """One process at a time. The system frees the lock when its holder dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(path)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.info("waiting for another run, which holds %s", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class Store:
    """Results by key. Without a folder it keeps nothing."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder

    def get(self, name: str) -> bytes | None:
        if self.folder and (path := self.folder / name[:2] / name).is_file():
            return path.read_bytes()
        return None

    def put(self, name: str, value: bytes) -> None:
        if self.folder:
            write(self.folder / name[:2] / name, value)

    def fetch(self, name: str, compute: Callable[[], bytes]) -> bytes:
        if (value := self.get(name)) is None:
            self.put(name, value := compute())
        return value

    def together(self, names: list[str]) -> Callable[[Mapping[str, str]], None]:
        """A `put` for results of one batch, which survive a crash all together or not at all."""
        journal = key("journal", names)

        def replay() -> None:
            if self.folder and (entries := self.get(journal)):
                for name, value in json.loads(entries).items():
                    self.put(name, value.encode())
                (self.folder / journal[:2] / journal).unlink(missing_ok=True)

        def put_all(values: Mapping[str, str]) -> None:
            if values:
                self.put(journal, json.dumps(values).encode())
                replay()

        replay()
        return put_all
