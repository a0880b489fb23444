"""Turns that someone else found."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from hintt.data.labels import match_id, read_transcripts, visible_files
from hintt.errors import InputError
from hintt.interfaces import Diarizer, Recording
from hintt.settings import Options
from hintt.transcript import Turn


class GivenTurnsOptions(Options):
    model: str
    """An RTTM, STM or SegLST file, or a folder of RTTM files."""


class GivenTurns(Diarizer):
    """Reads each recording's turns from a file, and keeps the file's speaker names."""

    Options = GivenTurnsOptions
    files = ("**/*.[rR][tT][tT][mM]",)

    def __init__(self, options: GivenTurnsOptions) -> None:
        self.path = Path(options.model)
        self._users: dict[str, str] = {}

    @cached_property
    def _turns(self) -> dict[str, list[Turn]]:
        files = [self.path]
        if self.path.is_dir():
            files = [file for file in visible_files(self.path) if file.suffix.lower() == ".rttm"]
        turns: dict[str, list[Turn]] = defaultdict(list)
        for transcript in (t for file in files for t in read_transcripts(file)):
            turns[transcript.id] += transcript.speaker_turns()
        return turns

    def diarize(self, recording: Recording) -> list[Turn]:
        if (name := match_id(recording.id, self._turns)) is None:
            known = ", ".join(list(self._turns)[:5]) or "nothing"
            raise InputError(f"{self.path} has no turns for {recording.id}; it names {known}")
        if (other := self._users.setdefault(name, recording.id)) != recording.id:
            raise InputError(f"in {self.path}, {name} could be {recording.id} or {other}")
        return self._turns[name]
