"""What every system produces. Times are seconds from the start of the recording."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import pairwise

import regex

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
SENTENCE_ENDS = tuple(".?!。？！؟۔")
_WORD = regex.compile(rf"\p{{P}}*{UNSPACED}[\p{{M}}\p{{P}}]*|(?:(?!{UNSPACED})\S)+")


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where the words are. In a script without spaces, a character and its marks is a word."""
    return [match.span() for match in _WORD.finditer(text)]


@dataclass(frozen=True, order=True, slots=True)
class Turn:
    start: float
    end: float
    speaker: str


@dataclass(frozen=True, slots=True)
class Word:
    """The characters `text[first:stop]` of a segment, and when they were said."""

    first: int
    stop: int
    start: float
    end: float


@dataclass(frozen=True, slots=True)
class Hypothesis:
    text: str
    log_probability: float
    """Summed over the generated tokens."""
    length: int
    """Generated tokens, the end token included."""

    @property
    def score(self) -> float:
        return self.log_probability / max(self.length, 1)


@dataclass(frozen=True, slots=True)
class Segment:
    speaker: str
    start: float
    end: float
    text: str
    language: str | None = None
    words: tuple[Word, ...] = ()
    hypotheses: tuple[Hypothesis, ...] = ()
    flags: tuple[str, ...] = ()

    def timed_words(self) -> tuple[Word, ...]:
        """The word times, or an even spread over the segment where there are none."""
        return self.words or tuple(_spread(word_spans(self.text), self.start, self.end))

    def with_text(self, text: str) -> Segment:
        """Change the text. Words that stay keep their times, and new ones share the gaps."""
        if not self.words:
            return replace(self, text=text)
        spans = word_spans(text)
        old = [self.text[word.first : word.stop] for word in self.words]
        new = [text[first:stop] for first, stop in spans]
        words: list[Word] = []
        for action, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            if action == "equal":
                kept = zip(spans[k:m], self.words[i:j], strict=True)
                words += [Word(*span, word.start, word.end) for span, word in kept]
            elif action == "replace":
                words += _spread(spans[k:m], self.words[i].start, self.words[j - 1].end)
            elif action == "insert":
                start = self.words[i - 1].end if i else self.start
                end = self.words[i].start if i < len(old) else self.end
                words += _spread(spans[k:m], start, max(start, end))
        return replace(self, text=text, words=tuple(words))


def _spread(spans: list[tuple[int, int]], start: float, end: float) -> list[Word]:
    if not spans:
        return []
    origin, stop = spans[0][0], spans[-1][1]
    edges = [first for first, _ in spans] + [stop]
    times = [round(start + (end - start) * (edge - origin) / (stop - origin), 3) for edge in edges]
    return [Word(*span, *when) for span, when in zip(spans, pairwise(times), strict=True)]


@dataclass(frozen=True, slots=True)
class Transcript:
    id: str
    segments: tuple[Segment, ...] = ()
    turns: tuple[Turn, ...] = ()
    """The diarizer's output, if there was a diarizer."""
    duration: float | None = None
    locale: str | None = None
    gaps: tuple[tuple[float, float], ...] = ()
    """Stretches for which the model gave nothing usable."""

    @property
    def speakers(self) -> list[str]:
        return list(
            dict.fromkeys([s.speaker for s in self.segments] + [t.speaker for t in self.turns])
        )

    def speaker_turns(self) -> tuple[Turn, ...]:
        """Who spoke when: the diarizer's turns, or else the segments' extents."""
        return self.turns or tuple(Turn(s.start, s.end, s.speaker) for s in self.segments)

    def renamed(self, names: Mapping[str, str]) -> Transcript:
        return replace(
            self,
            segments=tuple(
                replace(s, speaker=names.get(s.speaker, s.speaker)) for s in self.segments
            ),
            turns=tuple(replace(t, speaker=names.get(t.speaker, t.speaker)) for t in self.turns),
        )


def speaker_names[Label](labels: Iterable[Label]) -> dict[Label, str]:
    """S1, S2 and so on, in order of appearance."""
    return {label: f"S{number}" for number, label in enumerate(dict.fromkeys(labels), 1)}
