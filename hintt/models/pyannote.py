"""A pyannote.audio pipeline, as a baseline to compare with."""

import os
import warnings
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from hintt import hub
from hintt.errors import HinttError
from hintt.interfaces import Diarizer, Recording
from hintt.models.checkpoints import read_pickle
from hintt.settings import Options, Speakers, read_yaml
from hintt.transcript import Turn, speaker_names

_RATE = 16000
_LOCAL_PIPELINE = "pyannote.audio.pipelines.SpeakerDiarization"


def import_pyannote(module: str) -> Any:
    os.environ["PYANNOTE_METRICS_ENABLED"] = "0"  # It reports usage unless told not to.
    with warnings.catch_warnings(action="ignore"):  # About its audio reader, which is not used.
        return import_module(f"pyannote.audio.{module}")


class PyannoteOptions(Options):
    model: str = "pyannote/speaker-diarization-community-1"
    """A hub id or a folder. The default is gated: accept its terms, then `hf auth login`."""
    overlap: bool = True
    """Let several people speak at once."""


class Pyannote(Diarizer):
    """A pyannote.audio pipeline with its own embedder, and telemetry off."""

    Options = PyannoteOptions
    needs = ("device",)
    files = ("config.yaml", "*/*.bin", "*/*.npz", "*/*.yaml", "*/*.safetensors")

    def __init__(self, options: PyannoteOptions, device: torch.device) -> None:
        self.options, self.device = options, device

    @cached_property
    def pipeline(self) -> Any:
        folder = Path(self.options.model)
        config = read_yaml(hub.require(folder, "config.yaml"))
        # pyannote would import any class named here, and some of its own upload the audio.
        named = (config.get("pipeline") or {}).get("name")
        if named != _LOCAL_PIPELINE or "preprocessors" in config:
            raise HinttError(f"{folder}: only a plain {_LOCAL_PIPELINE} is run, not {named}")
        for weights in folder.glob("*/*.bin"):
            read_pickle(weights)  # It would also unpickle anything.
        return import_pyannote("core.pipeline").Pipeline.from_pretrained(folder).to(self.device)

    def diarize(self, recording: Recording) -> list[Turn]:
        wave = torch.from_numpy(recording.audio.read(0, recording.audio.duration, _RATE))
        given = () if recording.speakers == Speakers() else recording.speakers
        with warnings.catch_warnings(action="ignore"):
            found = self.pipeline(
                {"waveform": wave[None], "sample_rate": _RATE},
                **{f"{side}_speakers": count for side, count in given},
            )
        kept = "speaker_diarization" if self.options.overlap else "exclusive_speaker_diarization"
        tracks = list(getattr(found, kept).itertracks(yield_label=True))
        names = speaker_names(label for _, _, label in tracks)
        return [Turn(span.start, span.end, names[label]) for span, _, label in tracks]
