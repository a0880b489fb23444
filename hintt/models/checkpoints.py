"""Reading weights safely and strictly: no code runs, and no tensor is left at random."""

import pickle
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from hintt import hub
from hintt.errors import HinttError

TRANSFORMERS_FILES = ("*.json", "*.jinja", "model.safetensors", "model-*.safetensors")


def read_safetensors(
    folder: Path, device: torch.device, dtype: torch.dtype, wanted: Callable[[str], object]
) -> dict[str, Tensor]:
    """Converts tensor by tensor, so that the stored precision is never held whole."""
    names = ["model.safetensors"]
    if (folder / (index := "model.safetensors.index.json")).is_file():
        names = sorted(set(hub.read_json(folder, index)["weight_map"].values()))
    tensors = {}
    for name in names:
        try:
            with safe_open(hub.require(folder, name), "pt", backend="pread") as file:
                for key in filter(wanted, file.offset_keys()):
                    tensors[key] = file.get_tensor(key).to(device, dtype)
        except SafetensorError as error:
            raise HinttError(f"{folder / name} is damaged ({error}); fetch it again") from None
    return tensors


class _Inert:
    """Stands in for the descriptions that pyannote stores beside its tensors."""

    def __init__(self, *_: object) -> None: ...


def read_pickle(path: Path) -> dict[str, Any]:
    names = ("Specifications", "Problem", "Resolution")
    harmless: list[Any] = [(_Inert, f"pyannote.audio.core.task.{name}") for name in names]
    try:
        with torch.serialization.safe_globals([*harmless, torch.torch_version.TorchVersion]):
            stored = torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, ValueError) as error:
        if named := re.search(r"GLOBAL (\S+)", str(error)):
            raise HinttError(f"{path} is refused: it holds pickled code ({named[1]})") from None
        raise HinttError(f"{path} is damaged, or not a checkpoint of plain tensors") from None
    if not isinstance(stored, dict):
        raise HinttError(f"{path} holds a {type(stored).__name__}, not named tensors")
    return stored


def load_strictly[Module: nn.Module](
    build: Callable[[], Module], tensors: Mapping[str, Tensor], source: object
) -> Module:
    with torch.device("meta"):
        module = build()
    shapes = {name: tensor.shape for name, tensor in module.state_dict().items()}
    refuse_mismatch(
        source,
        missing=shapes.keys() - tensors.keys(),
        unexpected=tensors.keys() - shapes.keys(),
        misshapen={n for n in shapes.keys() & tensors.keys() if tensors[n].shape != shapes[n]},
    )
    module.load_state_dict(tensors, assign=True)
    return module.eval()


def quiet_transformers() -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load_pretrained(
    architecture: str, folder: Path, dtype: torch.dtype | str, extra: str = "$", **more: Any
) -> Any:
    """transformers would fill what is missing at random. `extra` matches what the caller reads."""
    read_safetensors(folder, torch.device("cpu"), torch.float32, lambda _: False)
    network, faults = getattr(quiet_transformers(), architecture).from_pretrained(
        folder, dtype=dtype, output_loading_info=True, ignore_mismatched_sizes=True, **more
    )
    refuse_mismatch(
        folder,
        missing=faults["missing_keys"],
        unexpected=[name for name in faults["unexpected_keys"] if not re.match(extra, name)],
        misshapen=[name for name, *_ in faults["mismatched_keys"]],
    )
    return network


def refuse_mismatch(source: object, **faults: Collection[str]) -> None:
    found = [
        f"{len(names)} {kind} ({', '.join(sorted(names)[:3])}{', ...' if len(names) > 3 else ''})"
        for kind, names in faults.items()
        if names
    ]
    if found:
        raise HinttError(f"{source}: its tensors do not fit the model: {'; '.join(found)}")
