"""Audio from files, arrays and commands."""

import hashlib
import logging
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import chain, groupby
from pathlib import Path
from typing import IO

import av
import numpy as np
import soxr
from av.container import InputContainer
from numpy.typing import ArrayLike

from hintt import store
from hintt.data.audio import Block, SpooledAudio, check_length
from hintt.errors import InputError
from hintt.interfaces import Floats

log = logging.getLogger(__name__)

BLOCK = 1 << 17
_MAX_CHANNELS = 64


def file_audio(path: Path) -> SpooledAudio:
    """Anything that FFmpeg decodes."""

    def blocks() -> Iterator[Block]:
        estimate()
        with _open_file(path) as file:
            yield from _decode(file, path)

    def estimate() -> float:
        with _open_file(path) as file, _open_media(file) as container:
            seconds = (container.duration or 0) / av.time_base
        check_length(seconds)
        return max(seconds, 0)

    def digest() -> str:
        with _open_file(path):
            return store.digest(path)

    return SpooledAudio(blocks, estimate, digest, path)


def array_audio(samples: ArrayLike, rate: int) -> SpooledAudio:
    """Mono samples, or several channels along the shorter axis."""
    array = np.atleast_2d(np.asarray(samples))
    if array.shape[0] > array.shape[-1]:
        array = array.T
    if array.ndim != 2 or array.dtype.kind not in "fiu" or len(array) > _MAX_CHANNELS or rate <= 0:
        raise InputError(f"not audio: {array.dtype} of shape {array.shape} at {rate} Hz")
    scale, centre = 1.0, 0.0
    if array.dtype.kind != "f":
        scale = 2.0 ** (1 - 8 * array.itemsize)
        centre = float(array.dtype.kind == "u")

    def blocks() -> Iterator[Block]:
        for first in range(0, array.shape[1], BLOCK):
            yield array[:, first : first + BLOCK].astype(np.float32) * scale - centre, rate

    return SpooledAudio(
        blocks,
        lambda: array.shape[1] / rate,
        lambda: store.key(hashlib.sha256(np.ascontiguousarray(array).data).hexdigest(), rate),
    )


def command_audio(command: str) -> SpooledAudio:
    """What a shell command prints, as in a `wav.scp` entry that ends in a pipe."""

    @contextmanager
    def output() -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile(prefix="hintt-") as file:
            if status := subprocess.run(command, shell=True, stdout=file, check=False).returncode:
                raise InputError(f"the command `{command}` ended with status {status}")
            file.seek(0)
            yield file

    def blocks() -> Iterator[Block]:
        with output() as file:
            yield from _decode(file, command)

    @cache
    def probe() -> tuple[float, str]:
        seconds, content = 0.0, hashlib.sha256()
        for samples, rate in blocks():
            seconds += samples.shape[1] / rate
            content.update(samples.tobytes())
        return seconds, content.hexdigest()

    return SpooledAudio(blocks, lambda: probe()[0], lambda: probe()[1])


@dataclass(frozen=True, slots=True)
class SeekableAudio:
    """A masked file, read in place: training takes a few seconds from each of very many."""

    path: Path
    duration: float
    gains: Sequence[float]

    @property
    def estimated_duration(self) -> float:
        return self.duration

    @property
    def digest(self) -> str:
        return store.digest(self.path)

    def read(self, start: float, end: float, rate: int) -> Floats:
        import soundfile

        with soundfile.SoundFile(self.path) as file:
            own = file.samplerate
            first, count = round(start * own), round((end - start) * own)
            file.seek(min(max(first, 0), file.frames))
            samples = file.read(max(count + min(first, 0), 0), "float32", always_2d=True)
        wave = np.pad(samples @ np.array(self.gains, np.float32), (max(-first, 0), 0))
        wave, count = soxr.resample(wave, own, rate), round((end - start) * rate)
        return np.pad(wave[:count], (0, max(count - len(wave), 0)))

    def close(self) -> None:
        """Nothing stays open."""


def _open_file(path: Path) -> IO[bytes]:
    try:
        if not path.stat().st_size:
            raise InputError("the file is empty" if path.is_file() else "it is not a plain file")
        return path.open("rb")
    except OSError as error:
        raise InputError(str(error.strerror).lower()) from None


@contextmanager
def _open_media(file: IO[bytes]) -> Iterator[InputContainer]:
    # With no protocol allowed, a playlist in disguise cannot make FFmpeg open anything else.
    options = {"protocol_whitelist": "none"}
    try:
        with av.open(file, "r", container_options=options) as container:
            if not container.streams.audio:
                raise InputError("it has no sound track")
            yield container
    except av.FFmpegError as error:
        raise InputError(f"it cannot be decoded as audio ({error.strerror})") from None


def _decode(file: IO[bytes], name: object) -> Iterator[Block]:
    def form(frame: av.AudioFrame) -> tuple[str, str, int]:
        return frame.format.name, frame.layout.name, frame.sample_rate

    with _open_media(file) as container:
        for (_, _, rate), frames in groupby(_frames(container, name), form):
            # Interleaved, because PyAV mishandles more than eight planes.
            to_floats = av.AudioResampler("flt", frame_size=BLOCK)
            for frame in chain(frames, [None]):
                for block in to_floats.resample(frame):
                    yield block.to_ndarray().reshape(block.samples, -1).T, rate  # type: ignore[misc]


def _frames(container: InputContainer, name: object) -> Iterator[av.AudioFrame]:
    """Decoded frames, with silence where sound is late or damaged, so that times stay true."""
    stream = container.streams.audio[0]
    origin = (container.start_time or 0) / av.time_base
    missing = float((stream.start_time or 0) * (stream.time_base or 0)) - origin
    damaged = 0
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            damaged += 1
            missing += float((packet.duration or 0) * (stream.time_base or 0))
            continue
        for frame in frames:
            if missing > 0.01:
                yield from _silence(frame, missing)
            missing, frame.pts = 0, None
            yield frame
    if damaged:
        log.warning("%s: %d damaged packets were read as silence", name, damaged)


def _silence(like: av.AudioFrame, seconds: float) -> Iterator[av.AudioFrame]:
    check_length(seconds)
    for left in range(round(seconds * like.sample_rate), 0, -BLOCK):
        frame = av.AudioFrame("flt", like.layout, min(left, BLOCK))
        frame.sample_rate = like.sample_rate
        frame.planes[0].update(bytes(frame.planes[0].buffer_size))
        yield frame
