"""Time models at their published shapes, with random weights, against the stock way to run them."""

import argparse
import resource
import time
from collections.abc import Callable
from statistics import median
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
import transformers
from torch.nn import functional

from hintt.decode.search import search
from hintt.device import pick_device, pick_dtype
from hintt.diarize.clustering import agglomerate, assign
from hintt.models import fbank, wavlm
from hintt.models.causal import prepare_for_search
from hintt.models.qwen3_asr import Qwen3Asr
from hintt.models.resnet import ResNet34
from hintt.models.segmenter import Architecture, Segmenter
from hintt.models.speech_llm import Prompt
from hintt.models.wespeaker import WeSpeaker
from hintt.models.whisper_decoding import WhisperDecoding
from hintt.models.whisper_network import Network
from hintt.settings import Speakers

TOKENS, BEAM = 24, 5
RANDOM = np.random.default_rng(0)
FIXED = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
FIVE_BEST = {"num_beams": BEAM, "num_return_sequences": BEAM, **FIXED}


def race(name: str, **runners: Callable[[], object]) -> None:
    """The first is hintt's. They take turns, and the first round only warms up."""
    times = {who: [] for who in runners}
    for _ in range(1 + ARGS.runs):
        for who, run in runners.items():
            started = time.perf_counter()
            run()
            if ON_GPU:
                torch.cuda.synchronize()
            times[who].append(time.perf_counter() - started)
    ours, *_ = seconds = [median(own[1:]) for own in times.values()]
    shown = (f"{who} {t:.2f} s ({t / ours:.1f}x)" for who, t in zip(runners, seconds, strict=True))
    print(f"{name}: {', '.join(shown)}", flush=True)


def whisper() -> None:
    width, layers, heads, rows = (1280, 32, 20, 32) if ON_GPU else (768, 12, 12, 8)
    sizes = {"layers": layers, "attention_heads": heads, "ffn_dim": 4 * width}
    sides = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()}
    config = transformers.WhisperConfig(d_model=width, **sides)
    with DEVICE:
        stock = transformers.WhisperForConditionalGeneration(config).to(DTYPE).eval()
        network = Network(config.to_dict()).to(DTYPE).eval()
    network.load_state_dict({n.removeprefix("model."): x for n, x in stock.state_dict().items()})
    network.for_search()
    features = torch.randn(rows, 80, 3000).to(DEVICE, DTYPE)
    prompts, end = [[50258, 50259, 50359, 50363]] * rows, 50257
    words = SimpleNamespace(
        end=end, banned=[end], banned_first=[], alignment_heads=[[5, 0]], text=str
    )

    def ours() -> None:
        encoded = torch.cat([network.encoder(x) for x in features.split(rows if ON_GPU else 1)])
        decoding = WhisperDecoding(network, words, encoded, prompts, [])
        decoding.limits = [TOKENS] * rows
        search(decoding, BEAM)

    start = torch.tensor(prompts, device=DEVICE)
    generate = transformers.GenerationMixin.generate
    race(
        f"Whisper {'large' if ON_GPU else 'small'}, five-best of {rows}",
        hintt=ours,
        transformers=lambda: generate(stock, features, decoder_input_ids=start, **FIVE_BEST),
    )


def qwen() -> None:
    audio, text = {"model_type": "qwen3_asr_encoder", "output_dim": 2048}, None
    if not ON_GPU:
        audio |= {"d_model": 896, "encoder_layers": 18, "encoder_attention_heads": 14}
        audio |= {"encoder_ffn_dim": 3584, "output_dim": 1024}
        text = transformers.Qwen3ASRConfig().text_config.to_dict()
        text |= {"hidden_size": 1024, "intermediate_size": 3072}
    config = transformers.Qwen3ASRConfig(audio_config=audio, text_config=text)
    with DEVICE:
        stock, network = (
            transformers.Qwen3ASRForConditionalGeneration._from_config(
                config.from_dict(config.to_dict()), dtype=DTYPE
            ).eval()
            for _ in range(2)
        )
    prepare_for_search(network.model.language_model, network)
    model = object.__new__(Qwen3Asr)
    model.network, model.stop_tokens, model.text = network, [151645], str
    rows, tokens = 128 if ON_GPU else 8, [*[7] * 10, *[config.audio_token_id] * 52, *[7] * 8]
    sound = {"input_features": torch.randn(1, 128, 400).to(DEVICE, DTYPE)}
    sound["input_features_mask"] = torch.ones(1, 400, dtype=torch.long, device=DEVICE)
    batch = {name: torch.cat([x] * rows) for name, x in sound.items()}
    race(
        f"Qwen3-ASR {'1.7' if ON_GPU else '0.6'} B, five-best of {rows} four-second segments",
        hintt=lambda: search(model.decoding([Prompt(tokens, sound)] * rows, [TOKENS] * rows), BEAM),
        transformers=lambda: stock.generate(
            torch.tensor([tokens] * rows, device=DEVICE), **batch, **FIVE_BEST
        ),
    )


def full_bias_attention(
    self: wavlm._Attention, x: torch.Tensor, offsets: torch.Tensor
) -> torch.Tensor:
    """Upstream gates the bias of every original head, and only then picks the surviving ones."""

    def split(y: torch.Tensor) -> torch.Tensor:
        return y.unflatten(2, (-1, self.size)).transpose(1, 2)

    a, b = self.gru_rel_pos_linear(split(x)).unflatten(3, (2, 4)).sum(4).sigmoid().chunk(2, 3)
    if self.whole.get("of") is not offsets:
        self.whole |= {"of": offsets, "bias": offsets.unfold(1, x.shape[1], 1).flip(2)}
    bias = ((a * (b * self.gru_rel_pos_const - 1) + 2) * self.whole["bias"])[:, self.heads]
    parts = (split(project(x)) for project in (self.q_proj, self.k_proj, self.v_proj))
    heard = functional.scaled_dot_product_attention(*parts, bias)
    return self.out_proj(heard.transpose(1, 2).flatten(2))


def large_segmenter() -> Segmenter:
    return Segmenter(Architecture(), wavlm.preset("wavlm_large_s80_md")).eval().to(DEVICE)


def segment(network: Segmenter, waves: np.ndarray, dtype: torch.dtype) -> torch.Tensor:
    with torch.autocast(DEVICE.type, dtype, dtype != torch.float32):
        return network(torch.from_numpy(waves).to(DEVICE))


def embedder(plain: ResNet34, dtype: torch.dtype) -> WeSpeaker:
    plugin, network = object.__new__(WeSpeaker), ResNet34(32, 256).eval()
    network.load_state_dict(plain.state_dict())
    network.speed_up(dtype)
    plugin.device, plugin.network = DEVICE, network.to(DEVICE)
    return plugin


def diarizen() -> None:
    rows = 32 if ON_GPU else 1
    waves = RANDOM.normal(0, 0.1, (rows, 16 * 16000)).astype("f")
    masks = (RANDOM.random((rows, 4, 799)) < 0.4).astype("f")
    plain, network = ResNet34(32, 256).eval().to(DEVICE), large_segmenter()
    exact, quick = embedder(plain, torch.float32), embedder(plain, DTYPE)

    def per_slot() -> np.ndarray:
        found = []
        for mask in masks.swapaxes(0, 1):
            frames = plain.frames(fbank.features(waves, DEVICE))
            found.append(
                plain.pool(frames, fbank.resized(mask[:, None], frames.shape[2]).to(DEVICE))
            )
        return torch.cat(found, 1).cpu().numpy()

    def upstream() -> None:
        with (
            patch.multiple(wavlm._Attention, forward=full_bias_attention, whole={}, create=True),
            patch.object(wavlm, "_FRAMES_AT_ONCE", 10**6),
        ):
            segment(network, waves, torch.float32)
        per_slot()

    print(f"ResNet34, largest difference: {abs(exact.embed(waves, masks) - per_slot()).max():.0e}")
    race("ResNet34 in float32", hintt=lambda: exact.embed(waves, masks), per_slot=per_slot)
    race(
        f"DiariZen large-s80 with ResNet34, {rows} windows of 16 s",
        hintt=lambda: (segment(network, waves, DTYPE), quick.embed(waves, masks)),
        upstream=upstream,
    )


def memory() -> None:
    segment(large_segmenter(), RANDOM.normal(0, 0.1, (1, 64 * 16000)).astype("f"), torch.float32)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"a 64 s window through large-s80 in float32: the process peaks at {peak:.0f} MB")


def clustering() -> None:
    voices = RANDOM.normal(size=(4, 256))
    embeddings = (voices + RANDOM.normal(0, 0.45, (9000, 4, 256))).astype("f")
    active = RANDOM.random((9000, 4)) < 0.75
    race(
        "Clustering four hours of 16 s windows",
        hintt=lambda: assign(
            embeddings, active, agglomerate(embeddings[active], 0.7, 16, Speakers())
        ),
    )


if __name__ == "__main__":
    CASES = {case.__name__: case for case in (memory, clustering, diarizen, whisper, qwen)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--runs", type=int, default=3)
    ARGS = parser.parse_args()
    DEVICE = pick_device(ARGS.device)
    DTYPE, ON_GPU = pick_dtype(DEVICE), DEVICE.type == "cuda"
    transformers.logging.set_verbosity_error()
    with torch.no_grad():
        for name in ARGS.cases or CASES:
            CASES[name]()
