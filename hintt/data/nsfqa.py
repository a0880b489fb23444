"""NSF-QA: questions about single speakers of NOTSOFAR-1's meetings, and summaries of them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from hintt import hub
from hintt.errors import InputError

SUMMARY = "summary"
SUMMARY_REQUEST = (
    "In at most 50 words, sum up what this speaker proposes and decides. Give only the summary."
)
_CATEGORIES = {"paralinguistic": "emotion"}


@dataclass(frozen=True, slots=True)
class Question:
    speaker: str
    question: str
    answers: tuple[str, ...]
    category: str


def session_of(recording: str) -> str:
    return found[0] if (found := re.search(r"MTG_\d+", recording)) else recording


def read_questions(folder: Path, summary_request: str) -> dict[str, list[Question]]:
    """By session, from every split."""
    root = folder / "qa_annotations" if (folder / "qa_annotations").is_dir() else folder
    found = defaultdict(list)
    for path in *sorted(root.glob("*_qa_flat.json")), *sorted(root.glob("summaries/*/*.json")):
        content = hub.read_json(path.parent, path.name)
        try:
            if path.parent == root:
                for row in content:
                    category = _CATEGORIES.get(row["category"], row["category"])
                    asked = row["speaker"], row["question"], (str(row["answer"]),), category
                    found[row["session_id"]].append(Question(*asked))
            else:
                for speaker, texts in content["speaker_summaries"].items():
                    asked = speaker, summary_request, tuple(texts), SUMMARY
                    found[session_of(path.name)].append(Question(*asked))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: not in NSF-QA's layout ({error})") from None
    if not found:
        raise InputError(f"{folder}: it holds no qa_annotations/*_qa_flat.json")
    return found
