"""What Qwen3-ASR, VibeVoice-ASR, MOSS and Dixtral share: audio in the prompt of a text decoder."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from hintt import hub
from hintt.device import batch_size, pick_dtype
from hintt.errors import HinttError
from hintt.interfaces import Floats
from hintt.models.causal import CausalDecoding, prepare_for_search
from hintt.models.checkpoints import TRANSFORMERS_FILES, load_pretrained, quiet_transformers
from hintt.settings import Precision
from hintt.train.speech import SpeechTraining, add_lora, merged_state, padded
from hintt.train.task import IGNORED, Example, Task

type Sound = dict[str, Tensor]
"""One item's arguments for the model's audio encoder."""


@dataclass(frozen=True, slots=True)
class Prompt:
    tokens: list[int]
    sound: Sound
    seed: int = 0


def inert(text: str) -> str:
    """Users' text, in which no tokenizer can find a control token."""
    return re.sub(r"<(?=[^\s<>]*>)", "< ", text)


class SpeechLlm:
    needs: ClassVar[tuple[str, ...]] = ("device",)
    files: ClassVar[tuple[str, ...]] = (*TRANSFORMERS_FILES, "merges.txt")
    model_type: ClassVar[str]
    architecture: ClassVar[str]
    rate = 16000

    def __init__(self, model: str, device: torch.device, precision: Precision) -> None:
        self.folder, self.device, self.dtype = Path(model), device, pick_dtype(device, precision)
        self.config = hub.read_json(self.folder, "config.json")
        if (kind := self.config.get("model_type")) != self.model_type:
            raise HinttError(
                f"{self.folder} holds a model of type {kind}, not {self.model_type}; "
                "it has to be in the layout of transformers, which hub ids mark with -HF"
            )

    @cached_property
    def processor(self) -> Any:
        hub.require(self.folder, "tokenizer.json")
        return quiet_transformers().AutoProcessor.from_pretrained(self.folder)

    @cached_property
    def tokenizer(self) -> Any:
        return self.processor.tokenizer

    def check(self) -> None:
        self.tokens("")

    def load(self, dtype: torch.dtype | str) -> Any:
        return load_pretrained(self.architecture, self.folder, dtype)

    @cached_property
    def network(self) -> Any:
        network = self.load(self.dtype).to(self.device)
        prepare_for_search(network.model.language_model, network)
        return network

    @cached_property
    def stop_tokens(self) -> list[int]:
        """The first one ends a training target."""
        return list(self.tokenizer.convert_tokens_to_ids(["<|im_end|>", "<|endoftext|>"]))

    def tokens(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def text(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=True))

    def processed(self, text: str, wave: Floats) -> tuple[list[int], Sound]:
        made = self.processor(
            text=[text], audio=[wave], return_tensors="pt", sampling_rate=self.rate
        )
        sound = {name: x for name, x in made.items() if name not in ("input_ids", "attention_mask")}
        return made["input_ids"][0].tolist(), sound

    def hear(self, network: Any, prompts: Sequence[Prompt]) -> Tensor:
        """The vectors for all the prompts' audio tokens, one after another."""
        return torch.cat([self.hear_one(network, prompt) for prompt in prompts])

    def hear_one(self, network: Any, prompt: Prompt) -> Tensor:
        return network.get_audio_features(**placed(prompt.sound, network)).pooler_output

    def embed(self, network: Any, prompts: Sequence[Prompt], heard: Tensor) -> Sequence[Tensor]:
        tokens = torch.tensor([t for prompt in prompts for t in prompt.tokens], device=heard.device)
        inputs = network.get_input_embeddings()(tokens)
        places = (tokens == network.config.audio_token_id)[:, None]
        inputs = inputs.masked_scatter(places, heard.to(inputs.dtype))
        return inputs.split([len(prompt.tokens) for prompt in prompts])

    def decoding(
        self, prompts: Sequence[Prompt], limits: Sequence[int], heard: Tensor | None = None
    ) -> CausalDecoding:
        network = self.network
        inputs = self.embed(
            network, prompts, self.hear(network, prompts) if heard is None else heard
        )
        body = network.model.language_model
        return CausalDecoding(body, network.lm_head, inputs, limits, self.stop_tokens, self.text)

    def rows(self, entries: float) -> int:
        """How many items to decode at once, if each fills this many places of the cache."""
        text = self.config.get("thinker_config", self.config)["text_config"]
        head = text.get("head_dim") or text["hidden_size"] // text["num_attention_heads"]
        entry = 2 * text["num_hidden_layers"] * text["num_key_value_heads"] * head
        return batch_size(self.device, entries * entry * self.dtype.itemsize)

    def save(self, network: Any, folder: Path) -> None:
        network.save_pretrained(
            folder, state_dict=merged_state(network), save_original_format=False
        )
        self.processor.save_pretrained(folder)


def placed(sound: Sound, network: Any) -> Sound:
    return {
        name: x.to(network.device, network.dtype if x.is_floating_point() else None)
        for name, x in sound.items()
    }


class SpeechLlmTask(Task):
    """The loss covers the answer and its end token, and never the prompt."""

    def __init__(
        self,
        model: SpeechLlm,
        settings: SpeechTraining,
        stretches: Callable[[Example, bool], Iterable[Example]],
        lesson: Callable[[Example, int | None], tuple[Prompt, str]],
        frozen: str = "$",
    ) -> None:
        self.model, self.stretches, self.lesson = model, stretches, lesson
        self.module: Any = model.load("auto")
        for name, weight in self.module.named_parameters():
            weight.requires_grad_(not re.match(rf"{frozen}|.*embed_positions", name))
        if settings.activation_checkpointing:
            self.module.activation_checkpointing_enable({"use_reentrant": False})
        add_lora(self.module, settings.lora, r".*language_model.*_proj")

    def examples(self, recording: Example, training: bool) -> Iterable[Example]:
        return self.stretches(recording, training)

    def collate(self, examples: Sequence[Example], seeds: Sequence[int]) -> dict[str, Any]:
        prompts, labels = [], []
        for example, seed in zip_longest(examples, seeds):
            prompt, text = self.lesson(example, seed)
            answer = self.model.tokens(inert(text))
            prompts.append(Prompt([*prompt.tokens, *answer], prompt.sound, seed or 0))
            labels.append(
                [*[IGNORED] * (len(prompt.tokens) - 1), *answer, self.model.stop_tokens[0]]
            )
        return {"labels": padded(labels, IGNORED), "prompts": prompts}

    def loss(self, batch: Mapping[str, Any]) -> Tensor:
        network, prompts, labels = self.module, batch["prompts"], batch["labels"]
        inputs = self.model.embed(network, prompts, self.model.hear(network, prompts))
        states = network.model.language_model(
            inputs_embeds=pad_sequence(list(inputs), batch_first=True), use_cache=False
        ).last_hidden_state
        logits = network.lm_head(states[labels != IGNORED]).float()
        return functional.cross_entropy(logits, labels[labels != IGNORED], reduction="sum")

    def save(self, folder: Path) -> None:
        self.model.save(self.module, folder)
