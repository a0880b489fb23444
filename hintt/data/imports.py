"""Corpora that come as Lhotse cuts or as Kaldi folders."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import soundfile

from hintt import store
from hintt.data import inputs, kaldi, manifests
from hintt.data.audio import RATE
from hintt.data.labels import read_transcripts
from hintt.data.locale import Locale
from hintt.data.manifests import Row
from hintt.data.outputs import file_stem
from hintt.data.seglst import check_times
from hintt.errors import InputError
from hintt.interfaces import Recording
from hintt.transcript import Segment, Transcript

NAMES = ("cuts.jsonl.gz", "wav.scp")
_BLOCK = 60


def source_files(source: Path) -> list[Path]:
    tables = ("segments", "text", "utt2spk", "rttm") if source.name == "wav.scp" else ()
    return [source, *(source.with_name(name) for name in tables)]


def read_source(source: Path, locale: Locale, rendered: Path) -> Iterator[Row]:
    """Audio that is not one whole file that soundfile reads is written out below `rendered`."""
    if source.name == "wav.scp":
        labels = _kaldi_labels(source.parent)
    else:
        labels = {each.id: list(each.segments) for each in read_transcripts(source)}
    for recording in inputs.find_recordings(source):
        id = file_stem(f"{locale.prefix}_{recording.id.removeprefix(f'{locale.prefix}_')}")
        try:
            path = _plain_file(recording) or _render(recording, rendered / f"{id}.flac")
        except InputError as error:
            raise InputError(f"{recording.source}: {error}") from None
        duration = (info := soundfile.info(path)).frames / info.samplerate
        segments = (
            replace(segment, end=min(segment.end, duration), language=locale.language)
            for segment in sorted(labels.get(recording.id, ()), key=lambda s: s.start)
            if segment.start < min(segment.end, duration)
        )
        transcript = Transcript(id, tuple(segments), duration=duration, locale=locale.code)
        yield manifests.make_cut(path, info, transcript)


def _plain_file(recording: Recording) -> Path | None:
    path: Path | None = getattr(recording.audio, "path", None)
    try:
        return path.absolute() if path and soundfile.info(path).frames else None
    except soundfile.LibsndfileError:
        return None


def _render(recording: Recording, path: Path) -> Path:
    audio = recording.audio
    with store.whole(path) as draft, soundfile.SoundFile(draft, "w", RATE, 1, "PCM_24") as file:
        for start in range(0, int(audio.duration) + 1, _BLOCK):
            file.write(audio.read(start, min(start + _BLOCK, audio.duration), RATE).clip(-1, 1))
    audio.close()
    return path


def _kaldi_labels(folder: Path) -> dict[str, list[Segment]]:
    texts, speakers = (kaldi.read_table(folder / name) for name in ("text", "utt2spk"))
    labels = defaultdict(list)
    for utterance, place in kaldi.read_table(folder / "segments").items():
        try:
            recording, start, end, *_ = place.split()
            times = check_times(start, 1e9 if float(end) < 0 else end)
        except ValueError as error:
            raise InputError(f"{folder / 'segments'}, {utterance}: {error}") from None
        if utterance not in speakers or (texts and utterance not in texts):
            raise InputError(f"{folder}: {utterance} is in segments, but not in utt2spk and text")
        labels[recording].append(Segment(speakers[utterance], *times, texts.get(utterance, "")))
    if not (folder / "segments").exists():
        for id, text in texts.items():
            labels[id].append(Segment(speakers.get(id, id), 0, 1e9, text))
    for each in (
        read_transcripts(folder / "rttm") if not texts and (folder / "rttm").exists() else ()
    ):
        labels[each.id] = [Segment(turn.speaker, turn.start, turn.end, "") for turn in each.turns]
    if strays := labels.keys() - kaldi.read_table(folder / "wav.scp").keys():
        raise InputError(f"{folder}: {min(strays)} has labels, but is not in wav.scp")
    return labels
