"""Scores of a set: pooled within each locale, then averaged both ways."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from statistics import mean
from typing import Any

from hintt.config import Scoring
from hintt.data.locale import Locales, Unit
from hintt.errors import UsageError
from hintt.language import find_language
from hintt.score import normalize
from hintt.score.metrics import RATES, Counts, rates, time_counts, timed_errors, word_counts
from hintt.score.oracle import oracle, rightly_attributed
from hintt.score.pairing import Pair

type Summary = dict[str, Any]


def summarize(
    pairs: Iterable[Pair],
    settings: Scoring,
    locales: Locales,
    language: str | None = None,
    *,
    best: bool = False,
    blame: bool = False,
) -> Summary:
    """`best` scores each segment's best hypothesis. `blame` also counts errors but for speakers."""
    groups: dict[tuple[Unit, str], list[Pair]] = defaultdict(list)
    for pair in pairs:
        groups[_group(pair, locales, language)].append(pair)

    tables: dict[str, Summary] = {}
    recordings = {}
    everything: Counts = Counter()
    for unit, name in sorted(groups, key=lambda group: (group[0] != "word", group[1])):
        members = groups[unit, name]
        tokens = tokenizer(members, unit, settings)
        # RTTM has turns and no words. So may our own transcript, but that has a duration.
        only_turns = any(h.turns for _, h in members) and not any(
            h.segments or h.duration for _, h in members
        )
        has_words = not only_turns and any(s.text for truth, _ in members for s in truth.segments)
        total: Counts = Counter()
        for reference, hypothesis in members:
            hypothesis = oracle(reference, hypothesis, tokens) if best else hypothesis
            counts = Counter(time_counts(reference, hypothesis, settings))
            if has_words:
                counts.update(word_counts(reference, hypothesis, tokens, settings))
                if blame:
                    ideal = rightly_attributed(reference, hypothesis)
                    counts["any_speaker_errors"] = timed_errors(
                        reference, ideal, tokens, settings
                    ).errors
            recordings[reference.id] = {"locale": name, **counts}
            total.update(counts)
        everything.update(total)
        tables[name] = {**rates(total), "unit": unit, "recordings": len(members), **total}

    columns = {n: [t[n] for t in tables.values() if t[n] is not None] for n in RATES}
    return {name: mean(values) if values else None for name, values in columns.items()} | {
        "pooled": rates(everything),
        "locales": tables,
        "recordings": recordings,
        **settings.model_dump(include={"normalizer", "collar", "der_collar", "metric"}),
    }


def tokenizer(pairs: Iterable[Pair], unit: Unit, settings: Scoring) -> Callable[[str], str]:
    texts = (s.text for reference, _ in pairs for s in reference.segments)
    latin = unit == "character" and normalize.mostly(r"\p{Latin}", texts)
    return partial(normalize.tokens, profile=settings.normalizer, unit=unit, split_latin=latin)


def _group(pair: Pair, locales: Locales, language: str | None) -> tuple[Unit, str]:
    """Only the user and the reference decide, so that a system cannot choose how it is scored."""
    reference, _ = pair
    locale = locales.get(reference.locale or "")
    code = find_language(language).code if language and language not in locales else None
    if language and language in locales and not (locale and locale.language == language):
        locale = locales[language]
    if locale and code in (None, locale.language):
        return locale.unit, locale.code
    if not code and reference.segments and (said := reference.segments[0].language):
        with suppress(UsageError):
            code = find_language(said).code
    unit = normalize.unit_of(code, (s.text for s in reference.segments))
    return unit, code or ("all" if unit == "word" else "unspaced")
