"""The GE2E speaker encoder (Wan et al., 2018), with the weights in Resemblyzer's wheel."""

from functools import cached_property
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hintt import store
from hintt.device import pick_dtype
from hintt.errors import HinttError
from hintt.interfaces import Embedder, Floats, Thresholds
from hintt.models import mel
from hintt.models.checkpoints import load_strictly
from hintt.settings import Options

_SHA256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
_FRAMES = 160
_POWER = 10**-2.5  # -25 dBFS tells speakers apart a little better than the published -30.


class _Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(40, 256, 3, batch_first=True)
        self.linear = nn.Linear(256, 256)

    def forward(self, frames: Tensor) -> Tensor:
        last = self.lstm(frames.to(self.linear.weight.dtype))[0][:, -1]
        return nn.functional.normalize(self.linear(last).float().relu())


class Ge2e(Embedder):
    """Small, English-trained speaker vectors that need no download."""

    needs = ("device",)
    rate = mel.RATE
    shortest = 0.1
    thresholds = Thresholds(floor=0.04, noise=0.75, linkage=0.5)
    kind = "GE2E"

    def __init__(self, options: Options, device: torch.device) -> None:
        self.device = device

    @cached_property
    def _network(self) -> _Network:
        path = Path(str(distribution("resemblyzer").locate_file("resemblyzer/pretrained.pt")))
        # The file's format can only be unpickled without restriction, so it must be this one.
        if store.digest(path) != _SHA256:
            raise HinttError(f"{path} is not the published GE2E file; reinstall resemblyzer")
        state = torch.load(path, "cpu", weights_only=False)["model_state"]
        tensors = {name: value for name, value in state.items() if "similarity" not in name}
        network = load_strictly(_Network, tensors, path)
        return network.to(
            self.device, pick_dtype(self.device) if self.device.type == "cpu" else None
        )

    @torch.inference_mode()
    def embed(self, waves: Floats, masks: Floats | None = None) -> Floats:
        samples = torch.from_numpy(waves).to(self.device)
        frames = mel.mel_power(samples, 40)
        length = frames.shape[1]
        powers = samples[:, : length * mel.HOP].unflatten(1, (length, -1)).square().mean(2)
        if masks is None:
            masks = np.ones((len(waves), 1, 1), np.float32)
        active = masks[..., np.arange(length) * masks.shape[-1] // length] > 0.5

        owners, pieces = [], []
        for owner, (item, slot) in enumerate(np.ndindex(active.shape[:2])):
            chosen = np.flatnonzero(active[item, slot])
            if len(chosen) >= self.shortest * mel.RATE / mel.HOP:
                count = -(-len(chosen) // _FRAMES)
                index = np.resize(chosen, (count, _FRAMES))  # Short speech is repeated.
                owners += [owner] * count
                pieces.append(item * length + index)
        sums = frames.new_zeros(active[..., 0].size, 256)
        if pieces:
            where = torch.from_numpy(np.concatenate(pieces)).to(self.device)
            gains = _POWER / powers.flatten()[where].mean(1).clamp_min(1e-12)
            vectors = self._network(frames.flatten(0, 1)[where] * gains[:, None, None])
            sums.index_add_(0, torch.tensor(owners, device=self.device), vectors)
        units: Tensor = sums / sums.norm(dim=1, keepdim=True)
        return units.view(*active.shape[:2], -1).cpu().numpy()
