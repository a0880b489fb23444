"""A folder of transcripts, in which no recording takes another's name and no edit is lost."""

import hashlib
import json
import unicodedata
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from hintt import store
from hintt.data import formats
from hintt.errors import InputError
from hintt.interfaces import Audio, Recording
from hintt.store import Store
from hintt.transcript import Transcript

_LONGEST_NAME = 200  # Bytes; file systems allow 255.


def file_stem(id: str) -> str:
    """An id comes from a user's file, and must not lead out of the folder."""
    stem = "_".join(id.replace("/", " ").replace("\\", " ").replace("\0", " ").split()).lstrip(".")
    encoded = stem.encode(errors="replace")
    if len(encoded) > _LONGEST_NAME:
        return encoded[: _LONGEST_NAME - 9].decode(errors="ignore") + f"-{store.key(id)[:8]}"
    return encoded.decode() or "_"


class Outputs:
    def __init__(self, folder: Path | None, force: bool = False) -> None:
        self.folder, self.force = folder, force
        self.store = Store(folder and folder / ".hintt")
        self._taken: set[str] = set()

    def name(self, recording: Recording) -> Recording:
        """A recording keeps the id that it first had here. A namesake gets -2, -3 and so on."""
        source = str(Path(recording.source).resolve())
        for number in count(1):
            id = file_stem(recording.id) + (f"-{number}" if number > 1 else "")
            slot = store.key("id", unicodedata.normalize("NFC", id).casefold())
            if slot in self._taken:
                continue
            owner = json.loads(self.store.get(slot) or "{}")
            with suppress(
                InputError, OSError
            ):  # An unusable input is reported when its turn comes.
                digest = recording.audio.digest
                if owner and source != owner["source"] and not _has_moved(owner, digest):
                    continue
                if owner != (claim := {"source": source, "digest": digest}):
                    self.store.put(slot, json.dumps(claim).encode())
            self._taken.add(slot)
            break
        return replace(recording, id=id)

    def write(
        self, transcript: Transcript, format: str, verb: str, audio: Audio | None = None
    ) -> None:
        """`export` may replace what hintt wrote; `transcribe` only what it wrote itself."""
        assert self.folder
        path = self.folder / f"{file_stem(transcript.id)}.{format}"
        content = formats.one(transcript, format, audio).encode()

        def receipt(verb: str, content: bytes) -> str:
            return store.key(verb, path.name, hashlib.sha256(content).hexdigest())

        old = path.read_bytes() if path.exists() else None
        if old not in (None, content) and not self.force:
            receipts = (self.store.get(receipt(by, old or b"")) for by in {verb, "transcribe"})
            if not any(receipts):
                raise InputError(
                    f"{path} was edited, or not written by `hintt {verb}`; move it, or add --force"
                )
        if old != content:
            self.store.put(receipt(verb, content), b"written")
            store.write(path, content)


def _has_moved(owner: dict[str, str], digest: str) -> bool:
    return owner["digest"] == digest and not Path(owner["source"]).exists()
