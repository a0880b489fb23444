"""Scores as Markdown, which also reads well in a terminal."""

from collections.abc import Iterable, Mapping, Sequence

from hintt.score.normalize import DESCRIPTIONS
from hintt.score.summary import Summary

HEADINGS = {
    "tcpwer": "tcpWER",
    "cpwer": "cpWER",
    "der": "DER",
    "miss": "Miss",
    "false_alarm": "FA",
    "confusion": "Confusion",
}
_CATEGORIES = {"content": "Content", "emotion": "Emotion", "gender": "Gender", "summary": "ROUGE-L"}
_VARIANTS = {"uncorrected": ", before GEC", "": "", "oracle": ", N-best oracle"}


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    text = "-" if value is None else " ".join(str(value).split())
    return "".join(f"\\{c}" if c in "\\|<>[]`*" else c for c in text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(map(_cell, row)) for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    aligned = (
        [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]
        for row in cells
    )
    return "".join(f"| {' | '.join(row)} |\n" for row in aligned)


def method(summary: Summary) -> str:
    characters = [name for name, row in summary["locales"].items() if row["unit"] == "character"]
    unit = f"characters for {', '.join(characters)}; otherwise words" if characters else "words"
    return (
        f"Error rates in percent. Unit: {unit}. "
        f"Normaliser: {DESCRIPTIONS[summary['normalizer']]}.\n"
        f"tcpWER collar: {summary['collar']:g} s. DER collar: {summary['der_collar']:g} s, "
        "with overlap, within the extent of each reference.\n"
    )


def by_locale(summary: Summary) -> str:
    rows = [
        [name, row["unit"], row["recordings"], *map(row.get, HEADINGS)]
        for name, row in summary["locales"].items()
    ]
    if len(rows) > 1:
        for name, row in ("mean of locales", summary), ("pooled", summary["pooled"]):
            rows.append([name, "", len(summary["recordings"]), *map(row.get, HEADINGS)])
    return f"{table(['Locale', 'Unit', 'Recordings', *HEADINGS.values()], rows)}\n{method(summary)}"


def side_by_side(systems: Mapping[str, Summary], metric: str) -> str:
    """A row for each system and a column for each locale."""
    locales = list(dict.fromkeys(name for s in systems.values() for name in s["locales"]))
    rows = (
        [
            system,
            *(summary["locales"].get(name, {}).get(metric) for name in locales),
            summary[metric],
            summary["pooled"][metric],
        ]
        for system, summary in systems.items()
    )
    return table(["System", *locales, "Mean", "Pooled"], rows)


def papers_tables(systems: Mapping[str, Summary]) -> str:
    by_cpwer = all(summary["metric"] == "cpwer" for summary in systems.values())
    sections = (_dixtral_tables if by_cpwer else _hintt_tables)(systems)
    if asked := {system: summary["qa"] for system, summary in systems.items() if "qa" in summary}:
        rows = ([system, *map(scores.get, _CATEGORIES)] for system, scores in asked.items())
        sections.append(f"### NSF-QA\n\n{table(['System', *_CATEGORIES.values()], rows)}")
    return "\n".join([*sections, *dict.fromkeys(map(method, systems.values()))])


def _dixtral_tables(systems: Mapping[str, Summary]) -> list[str]:
    named = {f"{name} (turns: {each['diarization']})": each for name, each in systems.items()}
    return [f"### {HEADINGS[x]}\n\n{side_by_side(named, x)}" for x in ("cpwer", "tcpwer", "der")]


def _hintt_tables(systems: Mapping[str, Summary]) -> list[str]:
    parts = ("miss", "false_alarm", "confusion", "der")
    rows = ([system, *map(summary.get, parts)] for system, summary in systems.items())
    breakdown = table(["System", *(HEADINGS[part] for part in parts)], rows)
    with_variants = {
        system + ending: summary[key] if key else summary
        for system, summary in systems.items()
        for key, ending in _VARIANTS.items()
        if not key or key in summary
    }
    return [
        f"### Table 1: DER\n\n{side_by_side(systems, 'der')}",
        f"### Table 2: tcpWER and tcpCER\n\n{side_by_side(with_variants, 'tcpwer')}",
        f"### Table 3: DER breakdown\n\n{breakdown}",
    ]
