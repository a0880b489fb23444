"""Qwen3-ASR, in transformers' layout or in the one that its own fine-tuning recipe writes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hintt.decode.recovery import SearchOptions, recognize
from hintt.decode.search import Decoding, search
from hintt.errors import InputError, UsageError
from hintt.interfaces import Clip, Floats, Recognition, Recognizer
from hintt.language import Language, find_language
from hintt.models.checkpoints import load_pretrained, quiet_transformers
from hintt.models.speech_llm import Prompt, SpeechLlm, SpeechLlmTask, inert, placed
from hintt.train.augment import spec_augment
from hintt.train.speech import RecognizerTraining, utterances
from hintt.train.task import Example

_LANGUAGES = (
    *("ar", "cs", "da", "de", "el", "en", "es", "fa", "fi", "fr", "hi", "hu", "id", "it", "ja"),
    *("ko", "mk", "ms", "nl", "pl", "pt", "ro", "ru", "sv", "th", "tl", "tr", "vi", "yue", "zh"),
)
_OLD_NAMES = {
    r"^thinker\.model\.": "model.language_model.",
    r"^thinker\.audio_tower\.proj1\.": "model.multi_modal_projector.linear_1.",
    r"^thinker\.audio_tower\.proj2\.": "model.multi_modal_projector.linear_2.",
    r"^thinker\.audio_tower\.": "model.audio_tower.",
    r"^thinker\.lm_head\.": "lm_head.",
}
_AUDIO_TOKENS = {
    "audio_token": "<|audio_pad|>",
    "audio_bos_token": "<|audio_start|>",
    "audio_eos_token": "<|audio_end|>",
}


class QwenOptions(SearchOptions):
    model: str = "Qwen/Qwen3-ASR-1.7B-hf"
    """A hub id or a folder, in either layout."""
    languages: tuple[str, ...] = ()
    """Codes of further languages that another tool has tuned it for."""


class Qwen3Asr(SpeechLlm, Recognizer):
    """Qwen3-ASR, in 30 languages and any that it is tuned for. It does not time words."""

    Options = QwenOptions
    Training = RecognizerTraining
    model_type, architecture = "qwen3_asr", "Qwen3ASRForConditionalGeneration"
    longest, packs = 60.0, False

    def __init__(self, options: QwenOptions, device: torch.device) -> None:
        super().__init__(options.model, device, options.precision)
        self.options = options
        self.batch_size = options.batch_size or self.rows(200 + 50 * options.beam)

    @cached_property
    def processor(self) -> Any:
        library = quiet_transformers()
        tokenizer = library.AutoTokenizer.from_pretrained(
            self.folder, config=self._config, extra_special_tokens=_AUDIO_TOKENS
        )
        extractor = library.Qwen3ASRFeatureExtractor(self._config.audio_config.num_mel_bins)
        template = self.folder / "chat_template.jinja"
        kept = template.read_text(encoding="utf-8") if template.is_file() else None
        return library.Qwen3ASRProcessor(extractor, tokenizer, kept)

    @cached_property
    def _config(self) -> Any:
        build = quiet_transformers().Qwen3ASRConfig
        if (old := self.config.get("thinker_config")) is None:
            return build.from_pretrained(self.folder)
        audio = old["audio_config"] | {"model_type": "qwen3_asr_encoder"}
        # Its rotary positions have three axes, which are all equal for sound and text.
        text = {key: value for key, value in old["text_config"].items() if "rope" not in key}
        rope = {"rope_type": "default", "rope_theta": old["text_config"]["rope_theta"]}
        return build(
            audio_config=audio,
            text_config=text | {"model_type": "qwen3", "rope_parameters": rope},
            audio_token_id=old["audio_token_id"],
            tie_word_embeddings=text.get("tie_word_embeddings", False),
        )

    def load(self, dtype: torch.dtype | str) -> Any:
        names = _OLD_NAMES if "thinker_config" in self.config else None
        return load_pretrained(
            self.architecture, self.folder, dtype, config=self._config, key_mapping=names
        )

    def prompt(self, wave: Floats, language: Language | None, hint: Sequence[str] = ()) -> Prompt:
        name = language and ("Filipino" if language.code == "tl" else inert(language.name))
        text = (
            f"<|im_start|>system\n{inert(', '.join(hint))}<|im_end|>\n"
            "<|im_start|>user\n<|audio_start|><|audio_pad|><|audio_end|><|im_end|>\n"
            f"<|im_start|>assistant\n{f'language {name}<asr_text>' if name else ''}"
        )
        return Prompt(*self.processed(text, wave))

    def hear(self, network: Any, prompts: Sequence[Prompt]) -> Tensor:
        """Together on a GPU. A processor gains nothing by it, and would convolve the padding."""
        if network.device.type == "cpu":
            return super().hear(network, prompts)
        sound = {
            name: pad_sequence([p.sound[name][0].movedim(-1, 0) for p in prompts], True).movedim(
                1, -1
            )
            for name in prompts[0].sound
        }
        return network.get_audio_features(**placed(sound, network)).pooler_output

    def text(self, tokens: Sequence[int]) -> str:
        return super().text(tokens).strip()

    @torch.inference_mode()
    def detect_language(self, wave: Floats) -> dict[str, float]:
        ((best, *_),) = search(self.decoding([self.prompt(wave, None)], [24]))
        named = re.match(r"language (\w+)", self.tokenizer.decode(list(best.tokens)))
        with suppress(UsageError):
            return {find_language(named[1]).code: 1} if named else {}
        return {}

    @torch.inference_mode()
    def recognize(self, clips: Sequence[Clip]) -> list[Recognition]:
        known = *_LANGUAGES, *self.options.languages
        for language in {clip.language for clip in clips}:
            if language.code not in known and not self.config.get("tuned_by_hintt"):
                raise InputError(
                    f"untuned Qwen3-ASR does not know {language.name}; "
                    f"add --set routes.{language.code}=whisper"
                )
        return recognize(self.begin, clips, self.options.beam)

    def begin(self, clips: Sequence[Clip]) -> Decoding:
        prompts = [self.prompt(clip.wave, clip.language, clip.vocabulary) for clip in clips]
        return self.decoding(prompts, [64 + 40 * len(clip.wave) // self.rate for clip in clips])

    def task(self, settings: RecognizerTraining) -> SpeechLlmTask:
        def lesson(example: Example, seed: int | None) -> tuple[Prompt, str]:
            prompt = self.prompt(example.wave(self.rate), example.language)
            if settings.spec_augment and seed is not None:
                frames = int(prompt.sound["input_features_mask"].sum())
                spec_augment(prompt.sound["input_features"][0], frames, seed)
            return prompt, example.segments[0].text

        return SpeechLlmTask(self, settings, lambda r, _: utterances(r, self.longest), lesson)

    def save(self, network: Any, folder: Path) -> None:
        network.config.tuned_by_hintt = True
        super().save(network, folder)
