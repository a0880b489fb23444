"""VibeVoice-ASR, which writes a JSON array of segments."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from hintt.decode.continuation import Answer
from hintt.decode.recovery import TEMPERATURES
from hintt.decode.unified import WindowOptions
from hintt.models.speech_llm import Prompt
from hintt.models.unified_llm import UnifiedLlm
from hintt.transcript import Segment

_OBJECT = re.compile(r'\{\s*"')
_BETWEEN = re.compile(r"[\s,]*")


class VibeVoiceOptions(WindowOptions):
    model: str = "microsoft/VibeVoice-ASR-HF"
    """A hub id or a folder."""


class VibeVoice(UnifiedLlm):
    """VibeVoice-ASR: one model for speakers, times and words, in over 50 languages."""

    Options = VibeVoiceOptions
    model_type, architecture = "vibevoice_asr", "VibeVoiceAsrForConditionalGeneration"
    rate = 24000
    temperatures = (0, 0, *TEMPERATURES)  # Another seed alone changes what it hears.
    separator, closing = ',{"', "]"
    frozen = ".*_tokenizer_encoder"

    def hint(self, vocabulary: list[str]) -> dict[str, object]:
        return {"type": "text", "text": ", ".join(vocabulary)}

    def hear_one(self, network: Any, prompt: Prompt) -> Tensor:
        """It adds noise from torch's global generator."""
        gpus = [network.device] if network.device.type == "cuda" else []
        with torch.random.fork_rng(gpus):
            torch.manual_seed(prompt.seed)
            return super().hear_one(network, prompt)

    @staticmethod
    def render(segments: Sequence[Segment]) -> str:
        rows = [
            {"Start": round(s.start, 2) or 0, "End": round(s.end, 2)}
            | ({"Speaker": int(s.speaker)} if s.speaker else {})
            | {"Content": s.text}
            for s in segments
        ]
        return json.dumps(rows, ensure_ascii=False, separators=(",", ":"))[:-1]

    @staticmethod
    def parse(text: str) -> Answer:
        """Up to the first segment that is cut off or malformed, so that none is skipped."""
        if (first := _OBJECT.search(text)) is None:
            return Answer([], "{" not in text and text.rstrip().endswith("]"))
        segments, place = [], first.start()
        while text.startswith("{", place):
            try:
                row, place = json.JSONDecoder(strict=False).raw_decode(text, place)
                segments.append(_segment(row))
            except ValueError, KeyError, TypeError, OverflowError, RecursionError:
                return Answer(segments, False)
            place = _BETWEEN.match(text, place).end()  # type: ignore[union-attr]
        return Answer(segments, text.startswith("]", place))


def _segment(row: dict[str, Any]) -> Segment:
    start, end = (float(row[key if key in row else f"{key} time"]) for key in ("Start", "End"))
    if not math.isfinite(start + end) or not isinstance(row["Content"], str):
        raise ValueError(row)
    speaker = str(row.get("Speaker", row.get("Speaker ID")))
    text = row["Content"].encode(errors="replace").decode()
    return Segment(speaker if re.fullmatch("[0-9]{1,4}", speaker) else "", start, end, text)
