"""Stage 7: scores, the paper's tables, and the challenge's submission file."""

import json
import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from importlib.metadata import version

from hintt import store
from hintt.data import formats, manifests
from hintt.data.labels import read_transcripts
from hintt.errors import HinttError
from hintt.recipe import questions
from hintt.recipe.correct import correcting
from hintt.recipe.decode import decoded
from hintt.recipe.page import write_page
from hintt.recipe.work import REFERENCE, Experiment
from hintt.score import normalize, tables
from hintt.score.pairing import pair
from hintt.score.summary import Summary, summarize
from hintt.transcript import Transcript

log = logging.getLogger(__name__)

_LIBRARIES = ("hintt", "torch", "transformers", "meeteval", "pyannote.metrics")


def run(experiment: Experiment) -> None:
    scores, pairs = {}, {}
    for split in experiment.test_sets:
        heard = final = read_transcripts(decoded(experiment, split))
        folder = experiment.folder / split
        if experiment.config.corrects:
            if reason := correcting(experiment, split).staleness():
                raise HinttError(f"{folder}: {reason}; run stage 6")
            final = read_transcripts(folder / "corrected.json")
        store.write(folder / "submission.stm", submission(experiment, final))
        references = list(map(manifests.cut_labels, experiment.cuts(split, experiment.locales)))
        if any(reference.segments for reference in references):
            scores[split] = _score(experiment, references, heard, final)
            pairs[split] = pair(references, final)
            if experiment.config.qa:
                scores[split]["qa"] = questions.judge(experiment, split)
        else:
            log.info("%s has no labels, so it is only written as %s/submission.stm", split, folder)
    sections = [
        f"## {split}\n\n{tables.papers_tables({experiment.tag: summary})}"
        for split, summary in scores.items()
    ]
    versions = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    audio = "silent outside its labels" if experiment.config.mask else "as recorded"
    heading = (
        f"# {experiment.tag}\n\nScored on {date.today()} with {versions}.\n"
        f"The settings are in config.yaml. Development audio is {audio}.\n"
    )
    store.write(experiment.folder / "scores.json", json.dumps(scores, indent=1))
    store.write(experiment.folder / "RESULTS.md", "\n".join([heading, *sections]))
    write_page(experiment, scores, pairs)
    print(*sections, sep="\n")
    log.info("written to RESULTS.md and report.html in %s", experiment.folder)


def _score(
    experiment: Experiment,
    references: Sequence[Transcript],
    heard: Sequence[Transcript],
    final: Sequence[Transcript],
) -> Summary:
    def score(transcripts: Sequence[Transcript], **more: bool) -> Summary:
        pairs = [both for both in pair(references, transcripts) if both[0].segments]
        return summarize(pairs, experiment.config.score, experiment.known_locales, None, **more)

    summary = score(final, blame=True)
    turns = experiment.config.diarizer if any(each.turns for each in final) else None
    summary["diarization"] = (
        "reference" if turns == REFERENCE else turns.plugin if turns else "its own"
    )
    if final is not heard:
        summary["uncorrected"] = score(heard)
    if any(len(segment.hypotheses) > 1 for each in heard for segment in each.segments):
        summary["oracle"] = score(heard, best=True)
    return summary


def submission(experiment: Experiment, transcripts: Sequence[Transcript]) -> str:
    """Normalised, and split into characters where the locale is scored by them."""
    settings, entries = experiment.config.score, []
    for transcript in transcripts:
        locale, id = experiment.known_locales[transcript.locale or ""], transcript.id
        if settings.submission_ids == "mlcslm1":
            id = locale.folders[0].rpartition("/")[2] + id.removeprefix(locale.prefix)
        segments = tuple(
            replace(segment, text=normalize.tokens(segment.text, settings.normalizer, locale.unit))
            for segment in transcript.segments
        )
        entries.append(Transcript(id, segments))
    return formats.render(entries, "stm")
