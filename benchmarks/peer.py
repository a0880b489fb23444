#!/usr/bin/env -S uv run --script
# /// script
# requires-python = ">=3.14,<3.15"
# dependencies = ["faster-whisper", "senko", "transformers", "torch<2.15", "torchaudio", "av<17"]
# ///
"""The peer: Senko's turns and faster-whisper's words (batched, int8), joined as in WhisperX."""

import argparse
import json
from pathlib import Path

import senko
from faster_whisper import BatchedInferencePipeline, WhisperModel, decode_audio


def recognizer(size: str) -> BatchedInferencePipeline:
    folder = Path(__file__).parent / "work" / f"ctranslate2-{size}"
    if not folder.is_dir():
        from ctranslate2.converters import TransformersConverter

        kept = ["tokenizer.json", "preprocessor_config.json"]
        converter = TransformersConverter(f"openai/whisper-{size}", copy_files=kept)
        converter.convert(str(folder), quantization="int8")
    return BatchedInferencePipeline(WhisperModel(str(folder), compute_type="int8"))


def attributed(words: list, turns: list[dict], session: str) -> list[dict]:
    rows: list[dict] = []
    for word in words:
        shared = {
            min(word.end, t["end"]) - max(word.start, t["start"]): t["speaker"] for t in turns
        }
        speaker = shared[max(shared)] if shared else "only"
        if not rows or rows[-1]["speaker"] != speaker or word.start - rows[-1]["end_time"] >= 0.5:
            rows.append(
                {"session_id": session, "speaker": speaker, "start_time": word.start, "words": ""}
            )
        rows[-1] |= {"end_time": word.end, "words": rows[-1]["words"] + word.word}
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="+", metavar="LANGUAGE:FILE")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--whisper", default="small", help="a size, or none to diarize only")
    parser.add_argument("--beam", type=int, default=5)
    args = parser.parse_args()
    whisper = args.whisper != "none" and recognizer(args.whisper)
    diarizer, rows = senko.Diarizer(device="cpu", warmup=False), []
    for language, path in (item.split(":", 1) for item in args.inputs):
        wave, session = decode_audio(path), Path(path).stem
        turns = (diarizer.diarize_samples(wave) or {}).get("raw_segments", [])
        if whisper:
            options = {"beam_size": args.beam, "batch_size": 8, "word_timestamps": True}
            segments, _ = whisper.transcribe(wave, language, **options)
            rows += attributed([word for each in segments for word in each.words], turns, session)
    args.out.write_text(json.dumps(rows))


if __name__ == "__main__":
    main()
