"""Asking an LLM for corrections, piece by piece and in parallel. Good answers are stored."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from hintt import store
from hintt.config import Correction
from hintt.correct.asking import Asker
from hintt.correct.prompt import Changes, Piece, pieces
from hintt.correct.review import Verdict, review
from hintt.errors import HinttError
from hintt.interfaces import Llm
from hintt.language import find_language
from hintt.store import Store
from hintt.transcript import Transcript


@dataclass(frozen=True, slots=True)
class Corrected:
    transcript: Transcript
    verdicts: list[Verdict]
    faults: list[str]
    """One for each piece without an answer. Its segments are flagged `uncorrected`."""


class Corrector:
    def __init__(self, llm: Llm, fingerprint: str, settings: Correction, results: Store) -> None:
        self.llm, self.fingerprint, self.settings, self.store = llm, fingerprint, settings, results
        self.asker = Asker(llm, settings.attempts)

    def pieces(self, transcript: Transcript) -> list[Piece]:
        codes = Counter(segment.language for segment in transcript.segments if segment.language)
        language = " and ".join(find_language(code).name for code, _ in codes.most_common())
        sizes = self.settings.piece, self.settings.context
        return list(pieces(transcript.segments, language or "the language that you see", *sizes))

    def has_done(self, transcript: Transcript) -> bool:
        return all(self.store.get(self._key(piece)) for piece in self.pieces(transcript))

    def _key(self, piece: Piece) -> str:
        return store.key("correction", self.fingerprint, piece.messages)

    def _answer(self, piece: Piece) -> Changes | HinttError:
        def ask() -> bytes:
            return (
                self.asker.ask(piece.messages, Changes, piece.max_tokens).model_dump_json().encode()
            )

        try:
            return Changes.model_validate_json(self.store.fetch(self._key(piece), ask))
        except HinttError as error:
            return error

    def correct(self, transcripts: Sequence[Transcript]) -> Iterator[Corrected]:
        plans = list(map(self.pieces, transcripts))
        pool = ThreadPoolExecutor(self.llm.parallel)
        try:
            answers = pool.map(self._answer, (piece for plan in plans for piece in plan))
            for transcript, plan in zip(transcripts, plans, strict=True):
                yield self._apply(transcript, [(piece, next(answers)) for piece in plan])
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _apply(
        self, transcript: Transcript, answers: list[tuple[Piece, Changes | HinttError]]
    ) -> Corrected:
        segments, faults = list(transcript.segments), []
        verdicts: list[Verdict] = []
        for piece, answer in answers:
            if isinstance(answer, HinttError):
                faults.append(str(answer))
                for i in piece.indices:
                    segments[i] = replace(segments[i], flags=(*segments[i].flags, "uncorrected"))
            else:
                verdicts += review(answer.changes, segments, piece.indices, self.settings.max_edit)
        for verdict in verdicts:
            if not verdict.rejected and verdict.index is not None and verdict.after:
                segments[verdict.index] = segments[verdict.index].with_text(verdict.after)
        return Corrected(replace(transcript, segments=tuple(segments)), verdicts, faults)
