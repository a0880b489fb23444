"""The search's view of any decoder-only model from transformers."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from hintt.decode.search import Decoding
from hintt.models.attention import Cache
from hintt.models.linear import pack_linears


def _attend(
    _: Any, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, **more: Any
) -> tuple[Tensor, None]:
    """Beams and grouped heads are all queries of the one cache, which is never copied."""
    attention, scale = functional.scaled_dot_product_attention, more["scaling"]
    if mask is None:
        heard = attention(queries, keys, values, is_causal=True, scale=scale, enable_gqa=True)
    else:
        folded = queries.reshape(len(keys), keys.shape[1], -1, keys.shape[3])
        heard = attention(folded, keys, values, mask, scale=scale).reshape(queries.shape)
    return heard.transpose(1, 2), None


def prepare_for_search(body: Any, head_owner: nn.Module) -> None:
    """After this the model can only be run through `CausalDecoding`."""
    from transformers import AttentionInterface

    AttentionInterface.register("hintt", _attend)
    body.config._attn_implementation = "hintt"
    pack_linears(body)
    pack_linears(head_owner, "lm_head")


class CausalDecoding(Decoding):
    """Prompts are padded on the right, so reading them needs no mask however long they are."""

    def __init__(
        self,
        body: Any,
        head: Callable[[Tensor], Tensor],
        prompts: Sequence[Tensor],
        limits: Sequence[int],
        stop_tokens: Sequence[int],
        text: Callable[[Sequence[int]], str],
    ) -> None:
        self.body, self.head, self.prompts, self._text = body, head, prompts, text
        self.limits, self.stop_tokens, self.cache = limits, stop_tokens, Cache()
        self.groups = body.config.num_attention_heads // body.config.num_key_value_heads

    def start(self, width: int) -> Tensor:
        inputs = pad_sequence(list(self.prompts), batch_first=True)
        lengths = torch.tensor([len(prompt) for prompt in self.prompts], device=inputs.device)
        places = torch.arange(inputs.shape[1], device=inputs.device)
        self.places, self.real = lengths[:, None], (places < lengths[:, None])[:, None]
        states = self._run(inputs, places[None], None)
        return self._predict(states[torch.arange(len(states)), lengths - 1])

    def step(self, tokens: Tensor, ancestors: Tensor | None) -> Tensor:
        if ancestors is None:
            generated = self.cache.filled + 1 - self.real.shape[2]
            ancestors = self.real.new_ones(len(tokens), 1, generated)
        seen = torch.cat([self.real.expand(-1, tokens.shape[1], -1), ancestors], 2)
        inputs = self.body.get_input_embeddings()(tokens)
        mask = inputs.new_zeros(seen.shape).masked_fill_(~seen, -torch.inf)
        states = self._run(
            inputs, self.places.expand_as(tokens), mask.repeat(1, self.groups, 1)[:, None]
        )
        self.places = self.places + 1
        return self._predict(states)

    def _run(self, inputs: Tensor, places: Tensor, mask: Tensor | None) -> Tensor:
        output = self.body(
            inputs_embeds=inputs, position_ids=places, attention_mask=mask, cache=self.cache
        )
        self.cache.filled += inputs.shape[1]
        return output.last_hidden_state

    def _predict(self, states: Tensor) -> Tensor:
        return self.head(states).float().log_softmax(-1)

    def select(self, rows: Sequence[int]) -> None:
        self.places, self.real = self.places[list(rows)], self.real[list(rows)]
        self.cache.select(rows)

    def text(self, tokens: Sequence[int]) -> str:
        return self._text(tokens)
