"""What `hintt transcribe` accepts: files, folders, Lhotse manifests and Kaldi folders."""

import json
import mimetypes
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hintt import store
from hintt.data import kaldi
from hintt.data.audio import Block, SpooledAudio
from hintt.data.labels import cut_id, kind_of, parse_lines, path_id, visible_files
from hintt.data.manifests import Row
from hintt.data.sources import command_audio, file_audio
from hintt.errors import InputError, UsageError
from hintt.interfaces import Recording
from hintt.language import Language, find_language
from hintt.settings import Speakers

_MEDIA = {
    *("aac", "ac3", "aif", "aiff", "amr", "ape", "au", "caf", "dss", "flac", "m4a", "m4b", "mka"),
    *("mp2", "mp3", "oga", "ogg", "opus", "sph", "spx", "w64", "wav", "weba", "wma", "wv"),
    *("3gp", "asf", "avi", "flv", "m2ts", "m4v", "mkv", "mov", "mp4", "mts", "mxf", "ogv", "webm"),
    "wmv",
}
_PLAYLISTS = {"m3u", "m3u8", "pls"}
_MANIFEST_BLOCK = 60.0


def is_media(path: Path) -> bool:
    kind, mime = path.suffix.lower()[1:], mimetypes.guess_file_type(path)[0] or ""
    return kind in _MEDIA or (mime.startswith(("audio/", "video/")) and kind not in _PLAYLISTS)


def find_recordings(path: Path, allow_commands: bool = False) -> list[Recording]:
    if path.name == "wav.scp" or (path / "wav.scp").is_file():
        found = list(_kaldi(path if path.is_dir() else path.parent, allow_commands))
    elif path.is_dir():
        found = [file_recording(file, path) for file in visible_files(path) if is_media(file)]
    elif kind_of(path) == "jsonl":
        found = list(parse_lines(path, lambda x: from_row(json.loads(x), path, allow_commands)))
    else:
        found = [file_recording(path)]
    if not found:
        raise InputError(f"{path}: it holds no audio or video")
    return found


def file_recording(path: Path, root: Path | None = None) -> Recording:
    return Recording(path_id(path, root or path.parent), file_audio(path), source=str(path))


def _refuse_command(where: object, id: str) -> InputError:
    return InputError(
        f"{where}: the audio of {id} comes from a command or an address; "
        "if you trust this file, add --allow-commands"
    )


def _kaldi(folder: Path, allow_commands: bool) -> Iterator[Recording]:
    counts = kaldi.read_table(folder / "reco2num_spk")
    for id, entry in kaldi.read_table(table := folder / "wav.scp").items():
        if not entry.endswith("|"):
            audio = file_audio(Path(entry))
        elif allow_commands:
            audio = command_audio(entry[:-1])
        else:
            raise _refuse_command(table, id)
        bounds = dict.fromkeys(("min", "max"), counts[id]) if id in counts else {}
        speakers = Speakers.parse(bounds, f"{folder / 'reco2num_spk'}, {id}")
        yield Recording(id, audio, speakers=speakers, source=f"{table}#{id}")


def from_row(row: Row, manifest: Path, allow_commands: bool = False) -> Recording:
    """A Lhotse recording or cut."""
    if "recording_id" in row:
        raise InputError(f"{manifest} holds supervisions; give the recordings or the cuts")
    recording = row if "sources" in row else row.get("recording", {})
    id = str(row["id"]) if recording is row else cut_id(row)
    sources = list(_sources(row))
    if not allow_commands and any(source["type"] in ("command", "url") for source in sources):
        raise _refuse_command(manifest, id)
    channels = row.get("channel", recording.get("channel_ids"))
    is_one_file = (
        [source["type"] for source in sources] == ["file"]
        and abs(row["duration"] - recording.get("duration", -1)) < 1e-3
        and not recording.get("transforms")
        and channels in (sources[0]["channels"], None, *[0] * (sources[0]["channels"] == [0]))
    )
    audio = file_audio(Path(sources[0]["source"])) if is_one_file else _lhotse_audio(row, sources)
    locale = (row.get("custom") or {}).get("locale")
    return Recording(id, audio, _language(row), locale=locale, source=f"{manifest}#{id}")


def _sources(value: object) -> Iterator[Row]:
    if isinstance(value, dict):
        yield from value.get("sources", ())
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _sources(item)


def _language(row: Row) -> Language | None:
    named = Counter(s["language"] for s in row.get("supervisions", ()) if s.get("language"))
    try:
        return find_language(named.most_common(1)[0][0]) if named else None
    except UsageError:  # The field is free text, so the speech will have to tell.
        return None


def _lhotse_audio(row: Row, sources: list[Row]) -> SpooledAudio:
    """Parts, mixtures, single channels and transforms are Lhotse's to work out."""
    from lhotse.serialization import deserialize_item

    item = deserialize_item(json.loads(json.dumps(row)))
    cut = item.to_cut() if "sources" in row else item

    def blocks() -> Iterator[Block]:
        try:
            for part in cut.cut_into_windows(_MANIFEST_BLOCK):
                yield part.load_audio(), part.sampling_rate
        except Exception as error:  # Lhotse passes on whatever its backends raise.
            raise InputError(f"Lhotse cannot read it ({str(error).splitlines()[0]})") from error

    def digest() -> str:
        files = [Path(source["source"]) for source in sources if source["type"] == "file"]
        return store.key(row, [store.digest(file) for file in files if file.is_file()])

    return SpooledAudio(blocks, lambda: cut.duration, digest)
