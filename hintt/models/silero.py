"""Silero VAD, from its wheel's ONNX file. Importing its package would leave torch one thread."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hintt.interfaces import Audio, Floats
from hintt.models.onnx import open_session

_RATE, _HOP, _CONTEXT, _FRAMES_PER_CALL = 16000, 512, 64, 512
FRAME = _HOP / _RATE


@cache
def _session() -> Any:
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    return open_session(Path(str(path)), threads=1)


def speech_probabilities(audio: Audio) -> Floats:
    """One value for every `FRAME` seconds."""
    total = -(-round(audio.duration * _RATE) // _HOP)
    hidden = cell = np.zeros((1, 1, 128), np.float32)
    parts = []
    for first in range(0, total, _FRAMES_PER_CALL):
        stop = min(first + _FRAMES_PER_CALL, total)
        wave = audio.read((first * _HOP - _CONTEXT) / _RATE, stop * FRAME, _RATE)
        frames = sliding_window_view(wave, _CONTEXT + _HOP)[::_HOP].copy()
        inputs = {"input": frames, "h": hidden, "c": cell}
        values, hidden, cell = _session().run(["speech_probs", "hn", "cn"], inputs)
        parts.append(values.ravel())
    return np.concatenate(parts)
