"""From clips to distinct hypotheses, trying again where a model loops or recites its hint."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated

import regex
from pydantic import Field

from hintt import store
from hintt.decode.loops import cut_loops, has_loop
from hintt.decode.search import Beam, Decoding, search
from hintt.interfaces import Clip, Recognition
from hintt.settings import Options, Precision
from hintt.transcript import Hypothesis, Segment

TEMPERATURES = (0.0, 0.2, 0.3, 0.4)


class SearchOptions(Options):
    beam: Annotated[int, Field(ge=1, le=64)] = 1
    """Beam width, and the number of hypotheses kept for each segment."""
    batch_size: Annotated[int, Field(ge=1)] | None = None
    """Clips decoded at once; by default chosen for the device."""
    precision: Precision = "auto"
    """auto, float32, bfloat16 or float16."""


def decode[Item](
    begin: Callable[[list[Item], list[int]], Decoding],
    items: Sequence[Item],
    seeds: Sequence[int],
    width: int = 1,
    temperatures: Sequence[float] = TEMPERATURES,
    loops: Callable[[str], bool] = has_loop,
) -> list[Recognition]:
    """Decode a batch, then only its looping items at each further temperature.

    `begin` gets the items of an attempt and a fresh seed for each.
    """
    results: dict[int, Recognition] = {}
    pending = list(range(len(items)))
    for attempt, temperature in enumerate(temperatures):
        fresh = [store.seed(seeds[index], attempt) for index in pending]
        model = begin([items[index] for index in pending], fresh)
        found = search(model, width, temperature=temperature, seeds=fresh, loops=loops)
        for item, (index, beams) in enumerate(zip(pending, found, strict=True)):
            results[index] = _recognition(model, item, beams, width, loops)
        del model  # Its cache must go before the next one is made.
        if not (pending := [index for index in pending if "loop" in results[index].flags]):
            break
    return [results[index] for index in range(len(items))]


def _recognition(
    model: Decoding, item: int, beams: list[Beam], width: int, loops: Callable[[str], bool]
) -> Recognition:
    best, *others = (
        Hypothesis(model.text(beam.tokens), beam.log_probability, len(beam.tokens))
        for beam in beams
    )
    words = model.words(item, beams[0])
    if loops(best.text):
        cut = Segment("", 0, 0, best.text, words=words).with_text(cut_loops(best.text))
        return Recognition((replace(best, text=cut.text),), cut.words, ("loop",))
    distinct = {best.text: best}
    for other in others:
        if not loops(other.text):
            distinct.setdefault(other.text, other)
    flags = ("truncated",) if beams[0].ending == "truncated" else ()
    return Recognition(tuple(distinct.values())[:width], words, flags)


def recognize(
    begin: Callable[[list[Clip]], Decoding], clips: Sequence[Clip], width: int
) -> list[Recognition]:
    """`decode` for recognizers. A clip that yields its own hint is heard again without one."""
    results = decode(lambda batch, _: begin(batch), clips, [clip.seed for clip in clips], width)
    recited = []
    for index, (clip, result) in enumerate(zip(clips, results, strict=True)):
        heard = tuple(h for h in result.hypotheses if not recites(h.text, clip.vocabulary))
        if heard[:1] == result.hypotheses[:1]:
            results[index] = replace(result, hypotheses=heard)
        else:
            recited.append(index)
    if recited:
        plain = [replace(clips[index], vocabulary=()) for index in recited]
        for index, result in zip(recited, recognize(begin, plain, width), strict=True):
            results[index] = result
    return results


def recites(text: str, vocabulary: Sequence[str]) -> bool:
    """Is the text nothing but terms of the hint, or does it list three of them in order?"""
    said, *terms = (regex.sub(r"[\p{P}\s]", "", x).casefold() for x in (text, *vocabulary))
    if not said or not terms:
        return False
    only_terms = not regex.sub(r"\L<terms>", "", said, terms=[term for term in terms if term])
    return only_terms or any("".join(terms[i : i + 3]) in said for i in range(len(terms) - 2))
