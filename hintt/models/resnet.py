"""WeSpeaker's ResNet34 and SimAMResNet100, with the tensor names of its checkpoints."""

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval


class _Block(nn.Module):
    def __init__(self, before: int, width: int, stride: int, simam: bool) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(before, width, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(width, width, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(width), nn.BatchNorm2d(width)
        self.simam, self.bypass = simam, "downsample" if simam else "shortcut"
        resize = nn.Conv2d(before, width, 1, stride, bias=False), nn.BatchNorm2d(width)
        self.add_module(self.bypass, nn.Sequential(*resize if stride > 1 else ()))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        if self.simam:
            energy = (y - y.mean((2, 3), keepdim=True)).square_()
            variance = energy.sum((2, 3), keepdim=True) / (y[0, 0].numel() - 1)
            y *= energy.div_(4 * (variance + 1e-4)).add_(0.5).sigmoid_()
        return y.add_(self.get_submodule(self.bypass)(x)).relu_()


class _Trunk(nn.Module):
    def __init__(self, width: int, depths: tuple[int, ...], simam: bool) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width)
        for stage, depth in enumerate(depths):
            before, after = width << max(stage - 1, 0), width << stage
            rest = (_Block(after, after, 1, simam) for _ in range(depth - 1))
            first = _Block(before, after, 2 if stage else 1, simam)
            self.add_module(f"layer{stage + 1}", nn.Sequential(first, *rest))

    def frames(self, banks: Tensor) -> Tensor:
        """(B, T, 80) gives (B, 80 * width, T / 8)."""
        x = self.bn1(self.conv1(banks.mT[:, None].to(self.conv1.weight.dtype))).relu_()
        for stage in range(1, 5):
            x = self.get_submodule(f"layer{stage}")(x)
        return x.flatten(1, 2).float()

    def speed_up(self, dtype: torch.dtype) -> None:
        """Fold every batch norm into the convolution before it."""
        for owner in list(self.modules()):
            for conv, norm in ("conv1", "bn1"), ("conv2", "bn2"), ("0", "1"):
                if isinstance(old := getattr(owner, norm, None), nn.BatchNorm2d):
                    setattr(owner, conv, fuse_conv_bn_eval(getattr(owner, conv), old))
                    setattr(owner, norm, nn.Identity())
        for part in self.conv1, *(self.get_submodule(f"layer{stage}") for stage in range(1, 5)):
            part.to(dtype=dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


class ResNet34(_Trunk):
    def __init__(self, width: int, size: int) -> None:
        super().__init__(width, (3, 4, 6, 3), simam=False)
        self.seg_1 = nn.Linear(160 * width, size)

    @property
    def trunk(self) -> _Trunk:
        return self

    def pool(self, frames: Tensor, weights: Tensor) -> Tensor:
        """One vector for each row of weights (B, S, T)."""
        total = weights.sum(2, keepdim=True) + 1e-8
        mean = weights @ frames.mT / total
        spread = [
            (frames - m[..., None]).square_() @ w[..., None]
            for m, w in zip(mean.unbind(1), weights.unbind(1), strict=True)
        ]
        freedom = total - weights.square().sum(2, keepdim=True) / total + 1e-8
        return self.seg_1(torch.cat([mean, (torch.cat(spread, 2).mT / freedom).sqrt()], 2))

    def forward(self, banks: Tensor) -> Tensor:
        variance, mean = torch.var_mean(self.frames(banks), 2)
        return self.seg_1(torch.cat([mean, (variance + 1e-7).sqrt()], 1))


class SimAmResNet100(nn.Module):
    def __init__(self, width: int, size: int) -> None:
        super().__init__()
        self.front = _Trunk(width, (6, 16, 24, 3), simam=True)
        attention = nn.Sequential(
            nn.Conv1d(80 * width, 128, 1),
            nn.ReLU(),
            nn.BatchNorm1d(128),
            nn.Conv1d(128, 80 * width, 1),
            nn.Softmax(2),
        )
        self.pooling = nn.ModuleDict({"attention": attention})
        self.bottleneck = nn.Linear(160 * width, size)

    @property
    def trunk(self) -> _Trunk:
        return self.front

    def forward(self, banks: Tensor) -> Tensor:
        frames = self.front.frames(banks)
        weights = self.pooling["attention"](frames)
        mean = (frames * weights).sum(2)
        spread = ((frames.square() * weights).sum(2) - mean.square()).clamp_min(1e-5).sqrt()
        return self.bottleneck(torch.cat([mean, spread], 1))
