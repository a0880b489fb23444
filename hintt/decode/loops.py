"""Repetition loops in generated text."""

import re

import regex

from hintt.transcript import UNSPACED, word_spans

_TAIL = 400
_SUBSTRING = re.compile(r"(.{10,40}?)\1{9,}", re.DOTALL)
_WORDS = re.compile(r"(.{1,5}?)\1{9,}", re.DOTALL)
# Where each character counts as a word, five real words take about twenty.
_CHARACTERS = re.compile(r"(.{6,20}?)\1{9,}", re.DOTALL)


def find_loop(text: str) -> tuple[int, int] | None:
    """The span of a loop's repeats, which leaves out the first saying."""
    spans = word_spans(text)
    symbols: dict[str, str] = {}
    line = "".join(symbols.setdefault(text[a:b], chr(len(symbols))) for a, b in spans)
    for pattern in _WORDS, _CHARACTERS:
        for match in pattern.finditer(line):
            first, stop = spans[match.start()][0], spans[match.end(1) - 1][1]
            if pattern is _WORDS or regex.search(UNSPACED, text[first:stop]):
                return stop, spans[match.end() - 1][1]
    if found := _SUBSTRING.search(text, max(0, len(text) - _TAIL)):
        return found.end(1), found.end()
    return None


def has_loop(text: str) -> bool:
    return find_loop(text) is not None


def cut_loops(text: str) -> str:
    while span := find_loop(text):
        text = text[: span[0]] + text[span[1] :]
    return text
