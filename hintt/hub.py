"""Where a model's files are: a local path, or a copy from the Hugging Face hub."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hintt import store
from hintt.errors import HinttError, UsageError


def locate(model: str, patterns: Sequence[str]) -> Path:
    """The hub is asked only for a model that is not yet cached in full."""
    if (path := Path(model).expanduser()).exists():
        return path.absolute()
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", model):
        raise UsageError(f"{model}: no such file or folder, and not a hub id (owner/name)")

    from huggingface_hub import constants, snapshot_download

    # Mirrors ask users to set this to decades, which overflows the HTTP client's clock.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86400)
    with suppress(OSError):
        return Path(snapshot_download(model, allow_patterns=list(patterns), local_files_only=True))
    try:
        return Path(snapshot_download(model, allow_patterns=list(patterns)))
    except Exception as error:  # The hub's client passes on its HTTP library's errors.
        raise HinttError(
            f"cannot get {model}: it is not a folder here, and the hub's client says: "
            f"{' '.join(str(error).split())}\nCheck the name and the connection, log in with "
            "`hf auth login` if the model is gated, or name a folder that holds it."
        ) from error


def revision(path: Path, patterns: Sequence[str]) -> str:
    """Changes when the model does, and not when it moves."""
    if path.is_file():
        return store.digest(path)
    if path.parent.name == "snapshots":
        return path.name
    files = sorted({file for pattern in patterns for file in path.glob(pattern) if file.is_file()})
    return store.key([(str(file.relative_to(path)), store.digest(file)) for file in files])


def require(folder: Path, name: str) -> Path:
    if not (path := folder / name).is_file():
        raise HinttError(f"{folder}: {name} is missing; fetch the model again")
    return path


def read_json(folder: Path, name: str) -> Any:
    try:
        return json.loads(require(folder, name).read_bytes())
    except ValueError as error:
        raise HinttError(f"{folder / name}: not valid JSON ({error})") from None
