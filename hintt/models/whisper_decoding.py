"""Whisper's side of the search: its vocabulary, its cache and its word times."""

from collections.abc import Sequence
from pathlib import Path

import torch
from scipy.ndimage import median_filter
from tokenizers import Tokenizer
from torch import Tensor

from hintt import hub
from hintt.decode.alignment import timed_words, token_starts
from hintt.decode.search import Beam, Decoding
from hintt.errors import HinttError, InputError
from hintt.language import Language, find_language
from hintt.models.attention import Cache
from hintt.models.whisper_memory import remember
from hintt.models.whisper_network import Network
from hintt.transcript import Word

FRAME = 0.02
_LONGEST_HINT = 128


class Vocabulary:
    def __init__(self, folder: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(hub.require(folder, "tokenizer.json")))
        self.tokenizer.encode_special_tokens = True  # A user's "<|en|>" is text.
        rules = hub.read_json(folder, "generation_config.json")
        self.start, self.end = self.special("startoftranscript"), self.special("endoftext")
        self.zero_time = self.special("notimestamps") + 1
        self.banned = rules.get("suppress_tokens") or []
        self.banned_first = rules.get("begin_suppress_tokens") or []
        self.alignment_heads: list[list[int]] = rules.get("alignment_heads") or []
        self.languages = {
            find_language(token.strip("<|>")).code: number
            for token, number in rules.get("lang_to_id", {}).items()
        }
        if not self.languages and rules.get("is_multilingual") is not False:
            raise HinttError(
                f"{folder}: generation_config.json names no languages; "
                "copy that file from the Whisper checkpoint that this one was tuned from"
            )

    def special(self, name: str) -> int:
        if (token := self.tokenizer.token_to_id(f"<|{name}|>")) is None:
            raise HinttError(f"the tokenizer has no <|{name}|>, so it is not Whisper's")
        return token

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(f" {text}", add_special_tokens=False).ids

    def text(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode([token for token in tokens if token < self.end]).strip()

    def prompt(self, language: Language, hint: Sequence[str] = ()) -> list[int]:
        if language.code not in (self.languages or ["en"]):
            raise InputError(f"this Whisper model does not know {language.name}")
        task = [self.languages[language.code], self.special("transcribe")] if self.languages else []
        before = [self.special("startofprev"), *self.encode(", ".join(hint))] if hint else []
        if len(before) > _LONGEST_HINT:
            raise HinttError(f"the vocabulary is longer than Whisper's {_LONGEST_HINT} tokens")
        return [*before, self.start, *task, self.special("notimestamps")]


class WhisperDecoding(Decoding):
    def __init__(
        self,
        network: Network,
        vocabulary: Vocabulary,
        encoded: Tensor,
        prompts: Sequence[Sequence[int]],
        seconds: Sequence[float],
    ) -> None:
        self.network, self.vocabulary = network, vocabulary
        self.encoded, self.seconds = encoded, seconds
        self.prompts = torch.tensor(prompts, device=encoded.device)
        self.stop_tokens = [vocabulary.end]
        positions = network.decoder.embed_positions.num_embeddings
        self.limits = [positions - len(prompt) for prompt in prompts]
        self.bans = torch.zeros(network.decoder.embed_tokens.num_embeddings, device=encoded.device)
        self.bans[vocabulary.banned] = self.bans[vocabulary.end + 1 :] = -torch.inf
        layers, heads = len(network.decoder.layers), network.decoder.layers[0].self_attn.heads
        upper_half = [[layer, h] for layer in range(layers // 2, layers) for h in range(heads)]
        self.heads = vocabulary.alignment_heads or upper_half
        self.attentions = [layer.encoder_attn for layer in network.decoder.layers]
        self.items = list(range(len(prompts)))
        self.asked: list[tuple[list[int], Tensor]] = []
        self.cache = Cache()

    def start(self, width: int) -> Tensor:
        self.keys = torch.stack([self._aligning_keys(row) for row in self.encoded])
        first = self._prefill(width)
        first[:, self.vocabulary.banned_first] = -torch.inf
        return first

    def _prefill(self, width: int) -> Tensor:
        length = self.prompts.shape[1]
        self.memory = remember(self.attentions, self.encoded, width)
        del self.encoded
        causal = self.prompts.new_ones(length, length, dtype=torch.bool).tril()
        return self._run(self.prompts, slice(length), causal, 1)[:, 0]

    def _aligning_keys(self, encoded: Tensor) -> Tensor:
        attentions, layers = self.attentions, {layer for layer, _ in self.heads}
        keys = {layer: attentions[layer].k_proj(encoded) for layer in layers}
        return torch.stack([keys[i].chunk(attentions[i].heads, 1)[head] for i, head in self.heads])

    def step(self, tokens: Tensor, ancestors: Tensor | None) -> Tensor:
        length = self.prompts.shape[1]
        if ancestors is not None:
            ancestors = torch.nn.functional.pad(ancestors, (length, 0), value=True)[:, None]
        place = length + len(self.asked) - 1
        return self._run(tokens, slice(place, place + 1), ancestors, tokens.shape[1])

    def _run(self, tokens: Tensor, places: slice, mask: Tensor | None, last: int) -> Tensor:
        states, queries = self.network.decoder(tokens, places, self.cache, self.memory, mask)
        asked = torch.stack([queries[layer][:, head, -last:] for layer, head in self.heads], 1)
        self.asked.append((self.items, asked))
        return self.network.proj_out(states[:, -last:]).float().log_softmax(-1) + self.bans

    def select(self, rows: Sequence[int]) -> None:
        self.items = [self.items[row] for row in rows]
        self.cache.select(rows)
        self.memory.select(rows)

    def text(self, tokens: Sequence[int]) -> str:
        return self.vocabulary.text(tokens)

    def words(self, item: int, beam: Beam) -> tuple[Word, ...]:
        """Whatever the decoder attended to when it chose a token is where the token starts."""
        steps = zip(self.asked, beam.slots, strict=False)
        queries = torch.stack([q[items.index(item), :, slot] for (items, q), slot in steps], 1)
        keys = self.keys[item, :, : max(1, round(self.seconds[item] / FRAME))]
        weights = (queries.float() @ keys.float().mT * keys.shape[-1] ** -0.5).softmax(-1)
        weights -= weights.mean(1, keepdim=True)
        weights /= weights.square().mean(1, keepdim=True).sqrt() + 1e-9
        affinity = median_filter(weights.mean(0).cpu().numpy(), (1, 3))
        times = [*(token_starts(affinity) * FRAME).tolist(), self.seconds[item]]
        said = [token for token in beam.tokens if token < self.vocabulary.end]
        prefixes = self.vocabulary.tokenizer.decode_batch([said[: i + 1] for i in range(len(said))])
        stops = [len(prefix.lstrip().rstrip("\ufffd")) for prefix in prefixes]
        return timed_words(self.text(beam.tokens), stops, times)
