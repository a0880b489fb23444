"""A DiariZen folder: config.toml, pytorch_model.bin and, for VBx, plda/."""

import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import tomli_w
import torch

from hintt import hub
from hintt.errors import HinttError
from hintt.models import wavlm
from hintt.models.checkpoints import load_strictly, read_pickle
from hintt.models.segmenter import Architecture, Segmenter

FILES = ("config.toml", "pytorch_model.bin", "wavlm_src.bin", "plda/*.npz")
_CLASS = "diarizen.models.eend.model_wavlm_conformer.Model"
_PRUNING = (
    "extractor_prune_conv_channels",
    "encoder_prune_attention_heads",
    "encoder_prune_attention_layer",
    "encoder_prune_feed_forward_intermediate",
    "encoder_prune_feed_forward_layer",
)


@dataclass(frozen=True, slots=True)
class Layout:
    folder: Path | None
    tables: dict[str, Any]
    args: Architecture
    shape: wavlm.Shape

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = hub.require(folder, "config.toml")
        try:
            tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise HinttError(f"{path}: {error}") from None
        if (named := tables.get("model", {}).get("path")) != _CLASS:
            raise HinttError(f"{path}: its model is {named}, and only {_CLASS} can be read")
        return cls.of(tables, folder)

    @classmethod
    def of(cls, tables: dict[str, Any], folder: Path | None = None) -> Self:
        args = Architecture.parse(tables["model"].get("args", {}), folder or "the architecture")
        shape = wavlm.preset(args.wavlm_src)
        if shape is None and folder:
            shape = read_pickle(hub.require(folder, Path(args.wavlm_src).name)).get("config")
        if shape is None:
            raise HinttError(f"{args.wavlm_src} is no known WavLM, nor a file with its config")
        return cls(folder, tables, args, shape)

    def table(self, name: str) -> dict[str, Any]:
        return dict(self.tables.get(name, {}).get("args", {}))

    def load(self) -> Segmenter:
        assert self.folder
        path = hub.require(self.folder, "pytorch_model.bin")
        return load_strictly(lambda: Segmenter(self.args, self.shape), read_pickle(path), path)

    def write(self, folder: Path, network: Segmenter, window: float) -> None:
        """Everything that decoding needs, with defaults spelled out for DiariZen's own code."""
        sizes = {
            "wavlm_src": "wavlm_src.bin",
            "wavlm_layer_num": self.shape["encoder_num_layers"] + 1,
            "wavlm_feat_dim": self.shape["encoder_embed_dim"],
            "chunk_size": window,
        }
        inference = {"segmentation_step": 0.1, "batch_size": 32, "apply_median_filtering": True}
        clustering = {"method": "AgglomerativeClustering", "ahc_threshold": 0.7}
        clustering |= {"min_cluster_size": 13, "min_speakers": 1, "max_speakers": 20}
        tables = {
            "model": {"path": _CLASS, "args": self.table("model") | sizes},
            "inference": {"args": inference | self.table("inference") | {"seg_duration": window}},
            "clustering": {"args": clustering | self.table("clustering")},
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.toml").write_text(tomli_w.dumps(tables), encoding="utf-8")
        shape = dict.fromkeys(_PRUNING, False) | dict(self.shape)
        torch.save({"config": shape, "state_dict": {}}, folder / "wavlm_src.bin")
        tensors = {name: tensor.cpu() for name, tensor in network.state_dict().items()}
        torch.save(tensors, folder / "pytorch_model.bin")
        for file in self.folder.glob("plda/*.npz") if self.folder else ():
            (folder / "plda").mkdir(exist_ok=True)
            shutil.copyfile(file, folder / "plda" / file.name)
