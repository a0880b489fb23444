"""DiariZen: a network finds up to four voices in each window, and clustering links the windows."""

import io
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field

from hintt import hub, store
from hintt.device import pick_dtype
from hintt.diarize import windows
from hintt.diarize.clustering import agglomerate, assign
from hintt.diarize.vbx import Vbx
from hintt.diarize.windows import Tracks, Windows
from hintt.errors import UsageError
from hintt.interfaces import Audio, Diarizer, Embedder, Floats, Recording
from hintt.models.diarizen_files import FILES, Layout
from hintt.models.diarizen_training import SegmenterTask, SegmenterTraining
from hintt.models.segmenter import Segmenter
from hintt.settings import Options, Precision, Speakers
from hintt.store import Store
from hintt.transcript import Turn

RATE = 16000


class DiarizenOptions(Options):
    model: str | None = "BUT-FIT/diarizen-wavlm-large-s80-md"
    """A hub id or a folder. Options left as None come from its config.toml."""
    window: Annotated[float, Field(ge=1, le=600)] | None = None
    """Seconds that the network hears at once."""
    step: Annotated[float, Field(ge=0.01, le=1)] | None = None
    """The share of a window between one and the next."""
    overlap: bool = True
    """Let several people speak at once."""
    clustering: Literal["ahc", "vbx"] | None = None
    threshold: Annotated[float, Field(gt=0, lt=2)] | None = None
    """A distance between unit vectors. An embedder's own comes before config.toml's."""
    min_cluster_size: Annotated[int, Field(ge=1)] | None = None
    plda_embedder: str = "ResNet34"
    """The kind of embedder that the PLDA was made for; VBx refuses any other."""
    precision: Precision = "auto"
    """auto, float32, bfloat16 or float16."""


class Diarizen(Diarizer):
    """DiariZen's checkpoints, with overlapped speech. The published ones are non-commercial."""

    Options = DiarizenOptions
    Training = SegmenterTraining
    needs = ("device", "embedder", "store")
    files = FILES

    def __init__(
        self, options: DiarizenOptions, device: torch.device, embedder: Embedder, store: Store
    ) -> None:
        self.options, self.device, self.embedder, self.store = options, device, embedder, store
        self.dtype = pick_dtype(device, options.precision)

    @cached_property
    def layout(self) -> Layout:
        if self.options.model is None:
            raise UsageError("diarizen needs a model, or `train: {scratch: ...}` and stage 3")
        return Layout.read(Path(self.options.model))

    def check(self) -> None:
        if self.options.model:
            _ = self.network, self.vbx

    def task(self, settings: SegmenterTraining) -> SegmenterTask:
        fresh = settings.scratch and Layout.of({"model": {"args": settings.scratch.sizes()}})
        return SegmenterTask(fresh or self.layout, settings)

    @cached_property
    def network(self) -> Segmenter:
        return self.layout.load().to(self.device)

    @cached_property
    def vbx(self) -> Vbx | None:
        given = self.layout.table("clustering")
        default = "vbx" if given.get("method", "VBxClustering") == "VBxClustering" else "ahc"
        if (self.options.clustering or default) == "ahc":
            return None
        if self.embedder.kind != self.options.plda_embedder:
            raise UsageError(
                f"the PLDA of {self.layout.folder} was made for another embedder "
                f"({self.options.plda_embedder}, not {self.embedder.kind or 'this one'}); "
                "use --set diarizer.clustering=ahc"
            )
        names = {"lda_dim": "dimensions", "max_iters": "iterations"}
        names |= {"Fa": "acoustic_scale", "Fb": "speaker_scale"}
        folder = hub.require(Path(str(self.options.model)), "plda/plda.npz").parent
        return Vbx(folder, **{ours: given[name] for name, ours in names.items() if name in given})

    def diarize(self, recording: Recording) -> list[Turn]:
        vbx, given = self.vbx, self.layout.table("inference")
        window = self.options.window or given.get("seg_duration", 16)
        step = window * (self.options.step or given.get("segmentation_step", 0.1))
        tracks = self.segment(recording.audio, window, step)
        if given.get("apply_median_filtering", True):
            tracks = windows.median_filtered(tracks)
        found = Windows(tracks, window, step)
        if not found.active.any():
            return []
        embeddings = self.embed(found, recording.audio)
        speakers = np.where(found.active, 0, -2)
        if (reliable := found.reliable(embeddings)).any():
            centroids = self._centroids(embeddings[reliable], recording.speakers, vbx)
            speakers = assign(embeddings, found.active, centroids)
        count = found.count(recording.speakers.max if self.options.overlap else 1)
        return windows.frame_turns(windows.speaking(found.votes(speakers), count))

    def _centroids(self, vectors: Floats, bounds: Speakers, vbx: Vbx | None) -> Floats:
        given, options = self.layout.table("clustering"), self.options
        if bounds == Speakers():
            own = {side: given.get(f"{side}_speakers", limit) for side, limit in bounds}
            bounds = Speakers.parse(own, f"{options.model}/config.toml")
        own_threshold = self.embedder.thresholds.linkage or given.get("ahc_threshold", 0.6)
        threshold = options.threshold or own_threshold
        if vbx and bounds.min <= len(centroids := vbx.centroids(vectors, threshold)) <= bounds.max:
            return centroids
        smallest = options.min_cluster_size or given.get("min_cluster_size", 13)
        return agglomerate(vectors, threshold, smallest, bounds)

    def _batches(self, items: Any, window: float) -> Any:
        seconds = 16 if self.device.type == "cpu" else 512
        return batched(items, max(1, int(seconds / window)), strict=False)

    def segment(self, audio: Audio, window: float, step: float) -> Tracks:
        """Stored apart from the turns, so that another embedder can use it."""

        @torch.inference_mode()
        def compute() -> bytes:
            classes = []
            for starts in self._batches(
                windows.window_starts(audio.duration, window, step), window
            ):
                waves = np.stack([audio.read(start, start + window, RATE) for start in starts])
                with torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32):
                    scores = self.network(torch.from_numpy(waves).to(self.device))
                classes.append(scores.argmax(-1).short().cpu().numpy())
            np.savez_compressed(file := io.BytesIO(), np.concatenate(classes))
            return file.getvalue()

        name = store.key("segments", self._revision, audio.digest, window, step, str(self.dtype))
        with np.load(io.BytesIO(self.store.fetch(name, compute))) as stored:
            return np.asarray(self.layout.args.classes().byte().numpy()[stored["arr_0"]])

    @cached_property
    def _revision(self) -> str:
        return hub.revision(Path(str(self.options.model)), FILES)

    def embed(self, found: Windows, audio: Audio) -> Floats:
        """(windows, slots, D), with NaN for silent slots."""
        heard, parts = np.flatnonzero(found.active.any(1)), []
        for batch in self._batches(heard.tolist(), found.window):
            starts, rate = [index * found.step for index in batch], self.embedder.rate
            waves = np.stack([audio.read(start, start + found.window, rate) for start in starts])
            parts.append(self.embedder.embed(waves, found.masks([*batch], self.embedder.shortest)))
        embeddings = np.full((len(found.tracks), *parts[0].shape[1:]), np.nan, np.float32)
        embeddings[heard] = np.concatenate(parts)
        return embeddings
