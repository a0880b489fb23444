"""Any speaker network exported to ONNX as WeSpeaker exports its own."""

from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hintt.errors import HinttError
from hintt.interfaces import Embedder, Floats
from hintt.models import fbank
from hintt.settings import Options

_FEWEST_FRAMES = 9  # A ResNet's variance needs two of its frames.


def open_session(path: Path, threads: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads, options.intra_op_num_threads = 1, threads
    local = ("CUDAExecutionProvider", "CPUExecutionProvider")
    providers = [name for name in local if name in onnxruntime.get_available_providers()]
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=providers)
    except Exception as error:  # Its errors have no common class.
        raise HinttError(f"{path}: not an ONNX model that can be run ({error})") from None


class OnnxOptions(Options):
    model: str
    """An ONNX file from filterbanks (B, T, 80) to vectors (B, D), or a folder with one."""


class Onnx(Embedder):
    """A WeSpeaker-style ONNX export."""

    Options = OnnxOptions
    files = ("*.onnx",)
    rate = fbank.RATE
    shortest = 0.105
    thresholds = fbank.THRESHOLDS
    kind = "onnx"

    def __init__(self, options: OnnxOptions) -> None:
        self.path = Path(options.model)

    @cached_property
    def _session(self) -> Any:
        found = sorted(self.path.glob("*.onnx")) if self.path.is_dir() else [self.path]
        if len(found) != 1:
            raise HinttError(f"{self.path} holds {len(found)} ONNX files; name one")
        session = open_session(found[0], torch.get_num_threads())
        shapes = [each.shape for each in session.get_inputs()]
        if len(shapes) != 1 or shapes[0][2:] != [80]:
            raise HinttError(f"{found[0]}: it takes {shapes}, not filterbanks (B, T, 80)")
        return session

    def _run(self, banks: Tensor) -> Tensor:
        inputs = {self._session.get_inputs()[0].name: banks.numpy()}
        return torch.from_numpy(self._session.run(None, inputs)[0])

    def embed(self, waves: Floats, masks: Floats | None = None) -> Floats:
        banks = fbank.features(waves, torch.device("cpu"))
        return fbank.embed_chosen_frames(self._run, banks, masks, _FEWEST_FRAMES)
