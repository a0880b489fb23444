"""WeSpeaker's embedders, from its own folders or from pyannote's files."""

from functools import cached_property
from pathlib import Path

import torch

from hintt.device import pick_dtype
from hintt.errors import HinttError
from hintt.interfaces import Embedder, Floats
from hintt.models import fbank
from hintt.models.checkpoints import load_strictly, read_pickle
from hintt.models.resnet import ResNet34, SimAmResNet100
from hintt.settings import Options, Precision


class WeSpeakerOptions(Options):
    model: str = "pyannote/wespeaker-voxceleb-resnet34-LM"
    """A hub id, a folder with avg_model.pt or pytorch_model.bin, or such a file."""
    precision: Precision = "auto"
    """auto, float32, bfloat16 or float16."""


class WeSpeaker(Embedder):
    """ResNet34 or SimAMResNet100, told apart by their tensors."""

    Options = WeSpeakerOptions
    needs = ("device",)
    files = ("avg_model.pt", "pytorch_model.bin")
    rate = fbank.RATE
    shortest = 0.025
    thresholds = fbank.THRESHOLDS

    def __init__(self, options: WeSpeakerOptions, device: torch.device) -> None:
        self.options, self.device = options, device

    @cached_property
    def network(self) -> ResNet34 | SimAmResNet100:
        given = Path(self.options.model)
        path = next((p for p in (given, *(given / n for n in self.files)) if p.is_file()), None)
        if path is None:
            raise HinttError(f"{given}: it holds neither {' nor '.join(self.files)}")
        stored = read_pickle(path)
        tensors = {
            name.removeprefix("resnet."): tensor
            for name, tensor in stored.get("state_dict", stored).items()
            if not name.startswith("projection.")  # The classifier of training speakers.
        }
        for build, first, last in (
            (ResNet34, "conv1.weight", "seg_1.bias"),
            (SimAmResNet100, "front.conv1.weight", "bottleneck.bias"),
        ):
            if first in tensors and last in tensors:
                sizes = len(tensors[first]), len(tensors[last])
                network = load_strictly(lambda: build(*sizes), tensors, path)  # noqa: B023
                network.trunk.speed_up(pick_dtype(self.device, self.options.precision))
                return network.to(self.device)
        raise HinttError(f"{path}: its tensors are neither a ResNet34's nor a SimAMResNet100's")

    def check(self) -> None:
        _ = self.network

    @property
    def kind(self) -> str:  # type: ignore[override]
        return type(self.network).__name__

    @torch.inference_mode()
    def embed(self, waves: Floats, masks: Floats | None = None) -> Floats:
        banks, network = fbank.features(waves, self.device), self.network
        if masks is None or isinstance(network, SimAmResNet100):
            return fbank.embed_chosen_frames(network, banks, masks, 1)
        frames = network.frames(banks)
        weights = fbank.resized(masks, frames.shape[2]).to(self.device)
        vectors = network.pool(frames, weights)
        return vectors.masked_fill(weights.sum(2, keepdim=True) == 0, torch.nan).cpu().numpy()
