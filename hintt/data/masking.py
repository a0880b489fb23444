"""Silence outside the labels, with every sample inside them as it was."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import soundfile

from hintt import store
from hintt.data.audio import block_moments, mixing_weights
from hintt.errors import InputError
from hintt.transcript import Turn

_BLOCK = 1 << 20
_FLAC_DEPTHS = {"PCM_24": "PCM_24"} | dict.fromkeys(
    ("PCM_16", "PCM_S8", "PCM_U8", "ULAW", "ALAW"), "PCM_16"
)


def mask(source: Path, turns: Iterable[Turn], stem: Path) -> tuple[Path, list[float]]:
    """Write `stem` as FLAC, or as WAV if the samples are of a kind that FLAC cannot hold.

    Also gives the gains that mix its channels to the level that models hear.
    """
    moments = []
    try:
        with soundfile.SoundFile(source) as audio:
            depth = _FLAC_DEPTHS.get(audio.subtype)
            subtype = depth or (audio.subtype if audio.subtype in ("PCM_32", "DOUBLE") else "FLOAT")
            target = stem.with_name(f"{stem.name}.{'flac' if depth else 'wav'}")
            spans = np.array([(t.start, t.end) for t in turns]).reshape(-1, 2) * audio.samplerate
            kind = "int32" if subtype.startswith("PCM") else "float64"
            form = audio.samplerate, audio.channels, subtype
            with store.whole(target) as draft, soundfile.SoundFile(draft, "w", *form) as masked:
                for number, block in enumerate(audio.blocks(_BLOCK, dtype=kind, always_2d=True)):
                    kept = np.zeros_like(block)
                    for first, stop in (spans.round().astype(int) - number * _BLOCK).clip(0):
                        kept[first:stop] = block[first:stop]
                    masked.write(kept)
                    scale = 2.0**-31 if kind == "int32" else 1
                    moments.append(block_moments(kept.T * scale, audio.samplerate))
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{source} cannot be masked ({error}); check it, and the free space in {stem.parent}"
        ) from None
    return target, mixing_weights(np.concatenate(moments)).tolist()


def gains_of(source: Path) -> list[float]:
    with soundfile.SoundFile(source) as audio:
        blocks = audio.blocks(_BLOCK, always_2d=True)
        moments = [block_moments(block.T, audio.samplerate) for block in blocks]
    return list(mixing_weights(np.concatenate(moments)).tolist())
