"""NSF-QA within a recipe: stage 5 answers its questions, and stage 7 has the answers judged."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from hintt import store
from hintt.config import Config
from hintt.data import manifests
from hintt.data.nsfqa import SUMMARY_REQUEST, Question, read_questions, session_of
from hintt.errors import HinttError
from hintt.interfaces import Recording
from hintt.parts import Parts
from hintt.questions import Conversation
from hintt.recipe.work import Experiment, Step
from hintt.score.answers import score_answers
from hintt.system import System
from hintt.transcript import Turn


def _questions(experiment: Experiment) -> dict[str, list[Question]]:
    settings = experiment.config.qa
    assert settings
    return read_questions(settings.folder, settings.summary_request or SUMMARY_REQUEST)


def answering(experiment: Experiment, split: str, **more: object) -> Step:
    asked = {session: list(map(asdict, own)) for session, own in _questions(experiment).items()}
    llm = experiment.config.llm and experiment.config.llm.model_dump(exclude={"url"})
    transcripts = store.digest(experiment.folder / split / "hyp.json")
    inputs = {"questions": asked, "LLM": llm, "transcripts": transcripts, **more}
    return Step(experiment.folder / split, "answer", inputs)


def answer(
    experiment: Experiment, config: Config, split: str, recordings: Sequence[Recording]
) -> None:
    system, asked = System(config, experiment.results), _questions(experiment)
    models = [*system.fingerprints(), config.llm and system.role("llm").fingerprint]
    step = answering(experiment, split, models=models)
    with step.running() as outputs:
        if outputs is None:
            return
        labels = map(manifests.cut_labels, experiment.cuts(split, experiment.locales))
        truth, lines = {each.id: each.speaker_turns() for each in labels}, []
        for recording in recordings:
            if own := asked.get(session_of(recording.id)):
                key = store.key("answers", models, recording.audio.digest, list(map(asdict, own)))
                work = partial(_answer_all, system, recording, truth[recording.id], own)
                lines.append(experiment.results.fetch(key, work))
                recording.audio.close()
        outputs.append(step.folder / "answers.jsonl")
        store.write(outputs[0], b"".join(lines))


def _answer_all(
    system: System, recording: Recording, truth: Sequence[Turn], questions: Sequence[Question]
) -> bytes:
    conversation, by_speaker = Conversation(system, recording), defaultdict(list)
    for question in questions:
        by_speaker[question.speaker].append(question)

    def rows() -> Iterator[dict[str, object]]:
        for speaker, own in by_speaker.items():
            found = _counterpart([t for t in truth if t.speaker == speaker], conversation.turns)
            answers = (
                conversation.ask(found, [q.question for q in own]) if found else [""] * len(own)
            )
            for question, given in zip(own, answers, strict=True):
                yield {"session_id": recording.id, **asdict(question), "given": given}

    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows()).encode()


def _counterpart(own: Sequence[Turn], found: Sequence[Turn]) -> str | None:
    """The diarizer's speaker whose speech agrees most with a labelled speaker's."""
    agreement: Counter[str] = Counter()
    for turn in found:
        shared = sum(max(0, min(turn.end, t.end) - max(turn.start, t.start)) for t in own)
        agreement[turn.speaker] += round(1000 * (2 * shared - (turn.end - turn.start)))
    return agreement.most_common(1)[0][0] if own and agreement else None


def judge(experiment: Experiment, split: str) -> dict[str, Any]:
    settings = experiment.config.qa
    assert settings
    if reason := (step := answering(experiment, split)).staleness():
        raise HinttError(f"{step.folder}: {reason}; run stage 5")
    llm = Parts(experiment.config).part(settings.judge, "llms")
    rows = list(manifests.read_rows(step.folder / "answers.jsonl"))
    return score_answers(rows, llm.plugin, llm.fingerprint, experiment.results)
