"""Time the verbs that run no speech model, on one made-up recording of 20 minutes and on 150."""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from limits import HINTT, RANDOM, ROOT, WORDS, made_up_corpus
from process import measure

from hintt.config import load_config
from hintt.data import formats, manifests
from hintt.data.locale import Locales
from hintt.recipe.decode import decoding
from hintt.recipe.work import Experiment
from hintt.score.tables import table
from hintt.transcript import Hypothesis, Segment

sys.path.insert(0, str(ROOT))
from tests.chat_server import ChatServer, change, segments_asked


def misheard(said: Segment) -> Segment:
    texts = [
        " ".join(RANDOM.choice(WORDS) if RANDOM.random() < 0.15 else w for w in said.text.split())
        for _ in range(5)
    ]
    speaker = said.speaker if RANDOM.random() < 0.95 else "O1"
    heard = Segment(speaker, said.start + RANDOM.random() / 5, said.end + 0.1, texts[0], "de")
    hypotheses = tuple(Hypothesis(text, -rank - 1, 12) for rank, text in enumerate(texts))
    return replace(heard, words=heard.timed_words(), hypotheses=hypotheses)


def decode(work: Path, config: Path) -> Path:
    """What stage 5 would leave."""
    experiment = Experiment(work, load_config(config), config.stem, Locales())
    found = [
        replace(labels, segments=tuple(map(misheard, labels.segments)), locale="de")
        for labels in map(manifests.cut_labels, experiment.cuts("eval", ()))
    ]
    with (step := decoding(experiment, "eval")).running():
        (step.folder / "hyp.json").write_text(formats.render(found, "json"))
    return step.folder / "hyp.json"


def time_verbs(work: Path, recordings: int, url: str) -> dict[str, float]:
    times = {}

    def run(verb: str, *options: object) -> None:
        times[verb] = measure([*HINTT, verb, *options])[0]

    corpus = made_up_corpus(work, recordings, 0)
    (corpus / "dev").rename(corpus / "eval")
    (config := work / "system.yaml").write_text(
        f"extends: laptop\nllm: {{plugin: openai, model: scripted, url: '{url}'}}"
    )
    experiment = "--config", config, "--work-dir", work, "--test-sets", "eval"
    run("prepare", corpus, "--work-dir", work)
    transcripts = decode(work, config)
    run("check", "--stages", 5, 7, *experiment)
    run("correct", *experiment)
    run("report", *experiment)
    run("compare", work / "exp" / config.stem)
    run("score", "--ref", corpus / "eval", "--hyp", transcripts)
    run("export", transcripts, "--out", work / "out", "--format", "txt,json,srt,vtt,stm,rttm,html")
    run("plugins")
    return times


if __name__ == "__main__":
    with ChatServer() as server, tempfile.TemporaryDirectory() as scratch:
        server.answer = lambda asked: {
            "changes": [change(number, 2) for number in [*segments_asked(asked)][::10]]
        }
        small, large = (
            time_verbs(Path(tempfile.mkdtemp(dir=scratch)), count, server.llm["url"])
            for count in (1, 150)
        )
    print(table(["Seconds", "20 minutes", "50 hours"], [[x, small[x], large[x]] for x in small]))
