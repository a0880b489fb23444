# /// script
# requires-python = ">=3.14,<3.15"
# dependencies = ["piper-tts", "huggingface-hub", "soundfile", "soxr"]
# ///
"""Speak tools/scripts.txt with Piper, into egs/mini/corpus: `uv run tools/make_samples.py`.

Piper is under the GPL, so it is a tool here and not a dependency of hintt.
"""

import random
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper_tts import PiperVoice, SynthesisConfig

TOOLS, RATE = Path(__file__).parent, 16000
VOICES = {"L": "en_US-ljspeech-medium", "J": "en_US-john-medium", "C": "en_GB-cori-high"}


@cache
def voice(name: str) -> PiperVoice:
    stem = f"en/{name.replace('-', '/')}/{name}.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", stem + end) for end in ("", ".json"))
    return PiperVoice.load(model, config)


def speak(name: str, text: str) -> np.ndarray:
    chunks = list(voice(name).synthesize(text, SynthesisConfig(noise_scale=0, noise_w_scale=0)))
    wave = np.concatenate([chunk.audio_float_array for chunk in chunks])
    wave = soxr.resample(wave, chunks[0].sample_rate, RATE)
    loud = np.flatnonzero(abs(wave) > 0.02)
    return 0.5 * wave[loud[0] : loud[-1]]


def main() -> None:
    for script in (TOOLS / "scripts.txt").read_text(encoding="utf-8").strip().split("\n\n"):
        name, *lines = script.splitlines()
        pauses, speakers = random.Random(name), {}
        parts, labels = [np.zeros(RATE // 2)], []
        for line in lines:
            who, text = line.split(" ", 1)
            start = sum(map(len, parts)) / RATE
            parts += [speak(VOICES[who[0]], text), np.zeros(int(pauses.uniform(0.3, 0.9) * RATE))]
            number = speakers.setdefault(who[0], len(speakers) + 1)
            if not who.endswith("?"):  # Left without a label, as some speech is in MLC-SLM.
                labels.append(
                    f"{start:.3f}\t{start + len(parts[-2]) / RATE:.3f}\tO{number}\t{text}\n"
                )
        path = TOOLS.parent / name
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(f"{path}.opus", np.concatenate(parts), RATE, "OPUS", format="OGG")
        if "eval" not in path.parts:
            Path(f"{path}.txt").write_text("".join(labels), encoding="utf-8")


if __name__ == "__main__":
    main()
