"""Dixtral: Voxtral with DiCoW's conditioned encoder. It transcribes, answers and summarises."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from hintt import hub, store
from hintt.data.nsfqa import SUMMARY_REQUEST, read_questions, session_of
from hintt.decode.recovery import decode
from hintt.decode.spreading import cut_at_silences, spread
from hintt.decode.target import speaker_spans
from hintt.device import halving
from hintt.diarize.stno import WINDOW, stno_of_turns
from hintt.errors import HinttError, InputError
from hintt.interfaces import Progress, Recognition, Recording, Transcriber
from hintt.language import find_language
from hintt.models import fddt, mel
from hintt.models.checkpoints import (
    TRANSFORMERS_FILES,
    load_pretrained,
    quiet_transformers,
    read_safetensors,
    refuse_mismatch,
)
from hintt.models.fddt import ConditionedTraining
from hintt.models.speech_llm import Prompt, Sound, SpeechLlm, SpeechLlmTask, placed
from hintt.settings import Options, Precision
from hintt.train.augment import noisy_mask
from hintt.train.speech import SpeechTraining, chunks
from hintt.train.task import Example
from hintt.transcript import Segment, Transcript

_TOKENS_PER_WINDOW = 375
_MOST_WINDOWS = 80  # What its context of 32,768 tokens holds.
_LONGEST_ANSWER = 512


class DixtralOptions(Options):
    model: str = "BUT-FIT/Dixtral"
    """A Dixtral checkpoint, or a plain Voxtral together with `dicow` or stage 4."""
    dicow: str | None = None
    """A DiCoW checkpoint, whose conditioning a plain Voxtral takes over."""
    dicow_encoder: bool = False
    """Take over its whole encoder too."""
    longest: Annotated[float, Field(ge=5, le=1800)] = 300
    """Seconds transcribed at once."""
    batch_size: Annotated[int, Field(ge=1)] | None = None
    """Prompts decoded at once; by default chosen for the device."""
    precision: Precision = "auto"
    """auto, float32, bfloat16 or float16."""


class DixtralTraining(ConditionedTraining):
    chunk: Annotated[float, Field(ge=1, le=1800)] = 120
    """Seconds in an example to transcribe, about."""
    transcripts: bool = True
    questions: Path | None = None
    """NSF-QA's folder, to learn its questions and summaries."""
    summary_request: str = SUMMARY_REQUEST


class Dixtral(SpeechLlm, Transcriber):
    """Voxtral conditioned on the diarizer's turns. Its times are approximate."""

    Options = DixtralOptions
    Training = DixtralTraining
    model_type, architecture = "voxtral", "VoxtralForConditionalGeneration"
    uses_turns = True

    def __init__(self, options: DixtralOptions, device: torch.device) -> None:
        super().__init__(options.model, device, options.precision)
        self.options, self.batch_size = (
            options,
            options.batch_size or self.rows(20 * options.longest),
        )
        self.donor = hub.locate(options.dicow, TRANSFORMERS_FILES) if options.dicow else None

    @cached_property
    def tokenizer(self) -> Any:
        hub.require(self.folder, "tekken.json")
        return quiet_transformers().MistralCommonBackend.from_pretrained(self.folder)

    @cached_property
    def stop_tokens(self) -> list[int]:
        return self._special("</s>")

    def _special(self, *names: str) -> list[int]:
        return list(self.tokenizer.convert_tokens_to_ids(list(names)))

    def load(self, dtype: torch.dtype | str) -> Any:
        """Stage 4 asks for the dtype `auto`, and may start without any conditioning."""
        extra = f"{fddt.NAMES}|{fddt.CTC_NAMES}"
        network = load_pretrained(self.architecture, self.folder, dtype, extra)
        tower, cpu = network.model.audio_tower, torch.device("cpu")
        source, layout = self.folder, self.config["audio_config"]
        stored = read_safetensors(source, cpu, network.dtype, re.compile(fddt.NAMES).match)
        if self.donor and stored:
            raise HinttError(f"{source} has FDDT tensors of its own, which `dicow` would drop")
        if self.donor:
            source, layout = self.donor, hub.read_json(self.donor, "config.json")
            taken = (
                rf"(?!{fddt.CTC_NAMES})model\.encoder\."
                if self.options.dicow_encoder
                else fddt.NAMES
            )
            stored = read_safetensors(source, cpu, network.dtype, re.compile(taken).match)
        if not stored and (self.donor or dtype != "auto"):
            raise HinttError(f"{source} has no FDDT tensors; set asr.dicow, or run stage 4")
        layout = layout if stored else fddt.FRESH
        kept = {
            key: layout[key] for key in (*fddt.FRESH, "apply_fddt_to_n_layers") if key in layout
        }
        fddt.attach(tower, kept)
        network.config.audio_config.update(kept | {"use_dicow_encoder": True, "ctc_weight": 0})
        tensors = {
            re.sub(r".*?(audio_tower|encoder)\.", "", n, count=1): x for n, x in stored.items()
        }
        shapes = {name: tensor.shape for name, tensor in tower.state_dict().items()}
        refuse_mismatch(
            source,
            missing=[
                n for n in shapes if stored and re.match(fddt.NAMES, f".{n}") and n not in tensors
            ],
            unexpected=tensors.keys() - shapes.keys(),
            misshapen=[n for n in tensors.keys() & shapes.keys() if tensors[n].shape != shapes[n]],
        )
        tower.load_state_dict(tensors, strict=False)
        for added in filter(None, (tower.initial_fddt, tower.fddts)):
            added.to(network.dtype)
        return network

    def save(self, network: Any, folder: Path) -> None:
        network.save_pretrained(folder)
        for name in "tekken.json", "preprocessor_config.json":
            if (self.folder / name).is_file():
                store.write(folder / name, (self.folder / name).read_bytes())

    def sound(self, example: Example, seed: int | None = None) -> Sound:
        masks = stno_of_turns(example.segments, str(example.speaker), example.start, example.end)
        wave = example.wave(self.rate)[: len(masks) * WINDOW * self.rate]
        wave = np.pad(wave, (0, len(masks) * WINDOW * self.rate - len(wave)))
        features = mel.log_mel(
            torch.from_numpy(wave)[None], self.config["audio_config"]["num_mel_bins"]
        )
        features = features[0].unflatten(1, (len(masks), -1)).transpose(0, 1)
        heard = masks[:, 1::2].any((1, 2)) if len(masks) > _MOST_WINDOWS else slice(None)
        if len(masks := masks[heard]) > _MOST_WINDOWS:
            minutes = _MOST_WINDOWS * WINDOW // 60
            raise InputError(f"{example.speaker} speaks in over {minutes} minutes of it; split it")
        masks = masks if seed is None else noisy_mask(masks, seed)
        return {"features": features[heard], "masks": torch.from_numpy(masks)}

    def hear_one(self, network: Any, prompt: Prompt) -> Tensor:
        size = 1 if network.device.type == "cpu" else 16
        parts = zip(*(x.split(size) for x in placed(prompt.sound, network).values()), strict=True)
        states = torch.cat([fddt.encode(network.model.audio_tower, *part) for part in parts])
        return network.model.multi_modal_projector(states.reshape(-1, 4 * states.shape[2]))

    def prompt(self, sound: Sound, language: str, question: str | None = None) -> Prompt:
        audio = self._special("[AUDIO]") * (_TOKENS_PER_WINDOW * len(sound["masks"]))
        request = [*self.tokens(question or ""), *self._special("[/INST]")]
        if question is None:
            request += [*self.tokens(f"lang:{language}"), *self._special("[TRANSCRIBE]")]
        return Prompt([*self._special("<s>", "[INST]", "[BEGIN_AUDIO]"), *audio, *request], sound)

    def _write(self, examples: Sequence[Example]) -> list[Recognition]:
        def begin(batch: list[Example], _: list[int]) -> Any:
            prompts = [self.prompt(self.sound(each), each.language.code) for each in batch]
            return self.decoding(prompts, [64 + int(20 * (e.end - e.start)) for e in batch])

        return decode(begin, examples, [store.seed(e.audio.digest, e.start) for e in examples])

    @torch.inference_mode()
    def transcribe(
        self, recordings: Sequence[Recording], vocabulary: tuple[str, ...], progress: Progress
    ) -> list[Transcript]:
        examples = [
            example
            for whole in map(_whole, recordings)
            for span in cut_at_silences(whole.segments, whole.audio, self.options.longest)
            for example in _each_speaker(whole.part(*span))
        ]
        segments: dict[str, list[Segment]] = {recording.id: [] for recording in recordings}
        for batch in batched(
            sorted(examples, key=lambda e: e.start - e.end), self.batch_size, strict=False
        ):
            for e, result in zip(batch, halving(self._write)(batch), strict=True):
                own = speaker_spans(e.segments)[str(e.speaker)]
                spans = [(max(a, e.start), min(b, e.end)) for a, b in own]
                said = spread(
                    result.hypotheses[0].text.strip(), str(e.speaker), spans, e.language.code
                )
                segments[e.id] += [replace(s, flags=s.flags + result.flags) for s in said]
                progress((e.end - e.start) / len({s.speaker for s in e.segments}))
        return [
            Transcript(id, tuple(sorted(own, key=lambda s: s.start)))
            for id, own in segments.items()
        ]

    @torch.inference_mode()
    def answer(self, recording: Recording, speaker: str, questions: Sequence[str]) -> list[str]:
        sound = self.sound(replace(_whole(recording), speaker=speaker))
        heard = self.hear_one(self.network, Prompt([], sound))

        def begin(batch: list[str], _: list[int]) -> Any:
            prompts = [self.prompt(sound, "", question) for question in batch]
            return self.decoding(
                prompts, [_LONGEST_ANSWER] * len(batch), heard.repeat(len(batch), 1)
            )

        @halving
        def ask(batch: Sequence[str]) -> list[Recognition]:
            return decode(begin, batch, list(map(store.seed, batch)))

        results = (
            r for batch in batched(questions, self.batch_size, strict=False) for r in ask(batch)
        )
        return [result.hypotheses[0].text.strip() for result in results]

    def task(self, settings: DixtralTraining) -> SpeechLlmTask:
        return _Task(self, settings)


class _Task(SpeechLlmTask):
    def __init__(self, model: Dixtral, settings: DixtralTraining) -> None:
        folder = settings.questions
        asked = read_questions(folder, settings.summary_request) if folder else {}

        def stretches(whole: Example, _: bool) -> Iterator[Example]:
            for chunk in chunks(whole, settings.chunk) if settings.transcripts else ():
                yield from _each_speaker(chunk)
            for each in asked.get(session_of(whole.id), ()):
                for answer in each.answers:
                    yield replace(whole, speaker=each.speaker, exchange=(each.question, answer))

        def lesson(example: Example, seed: int | None) -> tuple[Prompt, str]:
            said = " ".join(s.text for s in example.segments if s.speaker == example.speaker)
            question, answer = example.exchange or (None, said)
            sound = model.sound(example, seed if settings.mask_noise else None)
            return model.prompt(sound, example.language.code, question), answer

        plain = SpeechTraining(activation_checkpointing=settings.activation_checkpointing)
        super().__init__(model, plain, stretches, lesson)
        self._groups = fddt.trained_groups(self.module, settings)

    def groups(self) -> list[dict[str, Any]]:
        return self._groups


def _whole(recording: Recording) -> Example:
    """Dixtral has only been trained on English, so that is what it is told by default."""
    turns = tuple(Segment(turn.speaker, turn.start, turn.end, "") for turn in recording.turns)
    language = recording.language or find_language("en")
    return Example(recording.id, recording.audio, 0, recording.audio.duration, turns, language)


def _each_speaker(example: Example) -> list[Example]:
    return [replace(example, speaker=speaker) for speaker in speaker_spans(example.segments)]
