"""Prompting and tuning the unified models of transformers."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

import torch
from pydantic import Field

from hintt.decode.continuation import Window, shifted
from hintt.decode.search import Decoding
from hintt.decode.unified import Unified, WindowOptions
from hintt.interfaces import Floats
from hintt.models.speech_llm import Prompt, SpeechLlm, SpeechLlmTask, inert
from hintt.train.speech import SpeechTraining, chunks
from hintt.train.task import Example
from hintt.transcript import Segment

_HEADER = "<|im_start|>assistant\n"
_TOKENS_PER_SECOND = 40


class ChunkTraining(SpeechTraining):
    warmup: Annotated[float, Field(ge=0)] = 0.03
    weight_decay: Annotated[float, Field(ge=0)] = 0.01
    chunk: Annotated[float, Field(ge=1, le=5400)] = 60
    """Seconds in an example, about. More than a recording's length trains on it whole."""
    micro_batch: Annotated[int, Field(ge=1, exclude=True)] = 1


class UnifiedLlm(SpeechLlm, Unified):
    Training = ChunkTraining
    separator: ClassVar[str]
    """What follows a segment when another comes."""
    closing: ClassVar[str]
    frozen: ClassVar[str] = "$"

    def __init__(self, options: WindowOptions, device: torch.device) -> None:
        super().__init__(str(options.model), device, options.precision)
        self.options = options
        self.batch_size = options.batch_size or self.rows(25 * options.window)

    @staticmethod
    @abstractmethod
    def render(segments: Sequence[Segment]) -> str:
        """As the model writes them, left open for more."""

    @abstractmethod
    def hint(self, vocabulary: list[str]) -> dict[str, object]:
        """The part of a user's message that carries terms."""

    def prompt(self, wave: Floats, vocabulary: Sequence[str] = ()) -> Prompt:
        hints = [self.hint(list(map(inert, vocabulary)))] if vocabulary else []
        chat = [{"role": "user", "content": [{"type": "audio", "path": ""}, *hints]}]
        text = self.processor.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
        return Prompt(*self.processed(text if _HEADER in text else text + _HEADER, wave))

    def lead(self, prefix: Sequence[Segment]) -> list[int]:
        """One token can span two segments, so the model writes that one itself."""
        text = inert(self.render(prefix))
        tokens = self.tokens(text + self.separator) if prefix else []
        while not text.startswith(self.text(tokens)):
            tokens.pop()
        return tokens

    @torch.inference_mode()
    def begin(
        self, windows: Sequence[Window], seeds: Sequence[int], vocabulary: Sequence[str]
    ) -> Decoding:
        prompts = []
        for window, seed in zip(windows, seeds, strict=True):
            wave = window.recording.audio.read(window.start, window.end, self.rate)
            bare = self.prompt(wave, vocabulary)
            prompts.append(Prompt([*bare.tokens, *self.lead(window.prefix)], bare.sound, seed))
        limits = [256 + int(_TOKENS_PER_SECOND * (w.end - w.start)) for w in windows]
        return self.decoding(prompts, limits)

    def task(self, settings: ChunkTraining) -> SpeechLlmTask:
        def lesson(example: Example, _: int | None) -> tuple[Prompt, str]:
            order = list(dict.fromkeys(segment.speaker for segment in example.segments))
            segments = [
                replace(shifted(s, -example.start), speaker=str(order.index(s.speaker)))
                for s in example.segments
            ]
            return self.prompt(example.wave(self.rate)), self.render(segments) + self.closing

        return SpeechLlmTask(
            self, settings, lambda whole, _: chunks(whole, settings.chunk), lesson, self.frozen
        )
