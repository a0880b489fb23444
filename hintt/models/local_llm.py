"""A chat model from transformers, in this process, held to the answer's schema token by token."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hintt.device import pick_dtype
from hintt.errors import BadReplyError, HinttError
from hintt.interfaces import Llm
from hintt.models.checkpoints import TRANSFORMERS_FILES, load_pretrained, quiet_transformers
from hintt.settings import Options, Precision

_SPACING = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class LocalLlmOptions(Options):
    model: str
    """A hub id or a folder."""
    precision: Precision = "auto"
    """auto, float32, bfloat16 or float16."""


class LocalLlm(Llm):
    """Any chat model of transformers, in this process. Its answers always fit the schema."""

    Options = LocalLlmOptions
    needs = ("device",)
    files = (*TRANSFORMERS_FILES, "merges.txt", "tokenizer.model")
    parallel = 1

    def __init__(self, options: LocalLlmOptions, device: torch.device) -> None:
        self.folder, self.device = Path(options.model), device
        self.dtype = pick_dtype(device, options.precision)

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Any]:
        from llguidance.hf import from_tokenizer

        tokenizer = quiet_transformers().AutoTokenizer.from_pretrained(self.folder)
        if not tokenizer.chat_template:
            raise HinttError(f"{self.folder} has no chat template; use an instruction-tuned model")
        network = load_pretrained("AutoModelForCausalLM", self.folder, self.dtype).to(self.device)
        size = network.config.get_text_config().vocab_size
        return tokenizer, network, from_tokenizer(tokenizer, size)

    def reply(
        self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any], max_tokens: int
    ) -> str:
        from llguidance import LLMatcher

        tokenizer, network, vocabulary = self._loaded
        inputs = tokenizer.apply_chat_template(
            list(messages), add_generation_prompt=True, enable_thinking=False, return_tensors="pt"
        ).to(self.device)
        length = inputs["input_ids"].shape[1]
        if length + max_tokens > (room := network.config.get_text_config().max_position_embeddings):
            raise HinttError(f"{length} tokens and an answer do not fit the LLM's {room}")
        grammar = LLMatcher.grammar_from_json_schema(dict(schema), _SPACING)  # type: ignore[arg-type]
        matcher = LLMatcher(vocabulary, grammar, log_level=0)

        def constrain(tokens: Tensor, scores: Tensor) -> Tensor:
            if tokens.shape[1] > length:
                matcher.consume_token(int(tokens[0, -1]))
            allowed = np.frombuffer(matcher.compute_logit_bias(), np.uint8)[: scores.shape[1]] > 0
            return scores.masked_fill(~torch.from_numpy(allowed).to(scores.device), -torch.inf)

        # Not hintt's own search, whose cache suits only models with plain attention throughout.
        tokens = network.generate(
            **inputs,
            max_new_tokens=max_tokens,
            do_sample=False,
            logits_processor=[constrain],
            eos_token_id=tokenizer.eos_token_id,
        )[0, length:]
        if not matcher.is_accepting():
            raise BadReplyError("it is too long")
        return str(tokenizer.decode(tokens, skip_special_tokens=True))
