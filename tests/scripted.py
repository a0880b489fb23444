"""A unified model that reads its answers from the labels, and goes through the real search."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import torch

from hintt.data.labels import read_transcripts
from hintt.decode.continuation import shifted
from hintt.decode.search import Decoding
from hintt.decode.unified import Unified, WindowOptions
from hintt.models.vibevoice import VibeVoice

PIECE = 24


class Recital(Decoding):
    """Token n is the nth piece of text, and token 0 stops."""

    stop_tokens = (0,)

    def __init__(self, texts):
        self.pieces, self.scripts, self.limits = [""], [], [400] * len(texts)
        for text in texts:
            first = len(self.pieces)
            self.pieces += [text[i : i + PIECE] for i in range(0, len(text), PIECE)]
            self.scripts.append(iter(range(first, len(self.pieces))))

    def start(self, width):
        tokens = torch.tensor([next(script, 0) for script in self.scripts])
        return torch.nn.functional.one_hot(tokens, len(self.pieces)).log()

    def step(self, tokens, ancestors):
        return self.start(1)[:, None]

    def select(self, rows):
        self.scripts = [self.scripts[row] for row in rows]

    def text(self, tokens):
        return "".join(self.pieces[token] for token in tokens)


class ScriptedOptions(WindowOptions):
    reads_prefix: bool = True
    numbers_afresh: bool = False


class Scripted(Unified):
    """Where to go on, and who has which number, it learns from the prefix's text alone."""

    Options = ScriptedOptions
    temperatures, parse, batch_size = VibeVoice.temperatures, staticmethod(VibeVoice.parse), 8
    labels: ClassVar = {}
    batches: ClassVar = []

    def __init__(self, options):
        self.options = options

    @staticmethod
    def damage(text, seed):
        return text

    def begin(self, windows, seeds, vocabulary):
        self.batches.append(len(windows))
        return Recital([self.damage(self.write(w), x) for w, x in zip(windows, seeds, strict=True)])

    def write(self, window):
        id, source = window.recording.id, Path(window.recording.source)
        if id not in self.labels:
            self.labels[id] = read_transcripts(source.with_suffix(".txt"))[0].segments
        heard = []
        for segment in self.labels[id]:
            if segment.end > window.start and segment.start < window.end:
                if segment.end > window.end + 0.01:
                    segment = replace(segment, end=window.end, text=segment.text[:3])
                heard.append(shifted(segment, -window.start))
        prefix = self.parse(VibeVoice.render(window.prefix)).segments * self.options.reads_prefix
        numbers = {}
        for known in prefix:
            if same := [i for i, s in enumerate(heard) if abs(s.end - known.end) < 0.011]:
                numbers[heard[same[0]].speaker], heard = known.speaker, heard[same[0] + 1 :]
        numbers = {} if self.options.numbers_afresh else numbers
        for segment in heard:
            unused = next(str(n) for n in range(99) if str(n) not in numbers.values())
            numbers.setdefault(segment.speaker, unused)
        text = VibeVoice.render([replace(s, speaker=numbers[s.speaker]) for s in heard]) + "]"
        return "," * bool(heard) + text[1:] if prefix else text
