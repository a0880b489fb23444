"""Stage 7's page for an experiment."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from hintt import store
from hintt.data import manifests
from hintt.data.outputs import file_stem
from hintt.data.pages import fill
from hintt.recipe.work import Experiment
from hintt.score import normalize, tables
from hintt.score.bootstrap import Recordings, estimate
from hintt.score.metrics import RATES, seglst
from hintt.score.pairing import Pair
from hintt.score.summary import Summary

_WORST = 3
_METHOD = ("normalizer", "collar", "der_collar")


def write_page(
    experiment: Experiment, scores: Mapping[str, Summary], pairs: Mapping[str, Sequence[Pair]]
) -> None:
    sets = {}
    for split, summary in scores.items():
        changes = experiment.folder / split / "changes.jsonl"
        sets[split] = {
            "method": tables.method(summary),
            "metric": tables.HEADINGS[summary["metric"]],
            "locales": list(_locales(summary)),
            "rivals": list(_rivals(experiment, split, summary)),
            "worst": list(_worst(experiment, split, summary, pairs[split])),
            "changes": experiment.config.corrects and list(manifests.read_rows(changes)),
        }
    store.write(
        experiment.folder / "report.html", fill("report.html", title=experiment.tag, sets=sets)
    )


def _locales(summary: Summary) -> Iterator[dict[str, Any]]:
    for name in *summary["locales"], None:
        own = {id: x for id, x in summary["recordings"].items() if name in (x["locale"], None)}
        errors, left = (
            sum(x.get(key, 0) for x in own.values()) for key in ("tcp_errors", "any_speaker_errors")
        )
        yield {
            "name": name or "Mean",
            "recordings": len(own),
            "words": estimate(own, summary["metric"]),
            "time": estimate(own, "der"),
            "diarization": 100 * max(1 - left / errors, 0) if errors else None,
        }


def _rivals(experiment: Experiment, split: str, summary: Summary) -> Iterator[tuple[object, ...]]:
    def comparable(each: Summary) -> object:
        lengths = {id: counts.get("length") for id, counts in each["recordings"].items()}
        return lengths, [each[key] for key in _METHOD]

    others = {
        path.parent.name: json.loads(path.read_bytes()).get(split)
        for path in sorted(experiment.folder.parent.glob("*/scores.json"))
        if path.parent != experiment.folder
    }
    for name, other in ({"itself, before correction": summary.get("uncorrected")} | others).items():
        if other and comparable(other) == comparable(summary):
            both: tuple[Recordings, Recordings] = summary["recordings"], other["recordings"]
            yield name, *(estimate(both[0], x, both[1]) for x in (summary["metric"], "der"))


def _worst(
    experiment: Experiment, split: str, summary: Summary, pairs: Sequence[Pair]
) -> Iterator[tuple[object, ...]]:
    errors, total = RATES[summary["metric"]]
    counts = summary["recordings"]
    rates = {id: 100 * own[errors] / own[total] for id, own in counts.items() if own.get(total)}
    # MeetEval puts D3 into each view, and downloads it once unless it finds this copy.
    has_d3 = experiment.config.score.fetch_d3 or (user_data_path("meeteval") / "d3.js").is_file()
    for pair in sorted((p for p in pairs if p[0].id in rates), key=lambda p: -rates[p[0].id])[
        :_WORST
    ]:
        id = pair[0].id
        unit = summary["locales"][counts[id]["locale"]]["unit"]
        tokens = partial(normalize.tokens, profile=summary["normalizer"], unit=unit)
        link = f"{split}/alignments/{file_stem(id)}.html"
        if shown := has_d3 and any(tokens(segment.text) for segment in pair[1].segments):
            _align(pair, tokens, experiment.folder / link)
        yield id, rates[id], shown and link


def _align(pair: Pair, tokens: Callable[[str], str], path: Path) -> None:
    from meeteval.viz import AlignmentVisualization

    def inert(text: str) -> str:  # It writes its data into a script as it is.
        return text.replace("<", "‹").replace("&", "＆")

    sides = [
        seglst(
            replace(side, id=inert(pair[0].id)).renamed({x: inert(x) for x in side.speakers}),
            lambda text: inert(tokens(text)),
        )
        for side in pair
    ]
    with store.whole(path) as draft:
        AlignmentVisualization(*sides).dump(draft)
