"""A whole system, as a preset or a recipe's config describes it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from hintt.errors import UsageError
from hintt.language import Language, find_language
from hintt.settings import Settings, Speakers, read_yaml

PRESETS = Path(__file__).parent / "presets"
_PLUGIN_KEYS = ("diarizer", "embedder", "asr", "llm")


class Spec(Settings):
    """A plugin's name beside its options. `NAME` and `NAME:MODEL` are short forms."""

    model_config = ConfigDict(extra="allow")
    plugin: str
    train: dict[str, Any] | None = None
    """Settings for stage 3 or 4. `{}` trains with the plugin's defaults."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return _expand(value)

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Scoring(Settings):
    normalizer: Literal["mlcslm1", "mlcslm2", "chime8"] = "mlcslm2"
    metric: Literal["tcpwer", "cpwer"] = "tcpwer"
    """The one that chooses an epoch and leads the tables."""
    collar: Annotated[float, Field(ge=0)] = 5
    """Seconds, for tcpWER."""
    der_collar: Annotated[float, Field(ge=0)] = 0
    """Seconds on each side of a reference boundary."""
    fetch_d3: bool = False
    """Let MeetEval download the script of its alignment view."""
    submission_ids: Literal["mlcslm1", "mlcslm2"] = "mlcslm2"


class Correction(Settings):
    piece: Annotated[int, Field(ge=200)] = 12000
    """The most characters of hypotheses to correct in one request."""
    context: Annotated[int, Field(ge=0)] = 8
    """Segments shown before and after a piece."""
    max_edit: Annotated[float, Field(ge=0, le=1)] = 0.25
    """A rewrite is rejected if more than this share of it differs from every hypothesis."""
    attempts: Annotated[int, Field(ge=1, le=20, exclude=True)] = 3


class Questions(Settings):
    folder: Path
    """NSF-QA's."""
    judge: Spec
    summary_request: str | None = None


class Config(Settings):
    asr: Spec
    diarizer: Spec | None = None
    embedder: Spec | None = None
    llm: Spec | None = None
    """Corrects the transcripts, and answers questions about them."""
    gec: Correction = Correction()
    relink: bool = False
    """Attribute the speakers again over the whole recording, with the embedder."""
    routes: dict[str, Spec] = Field(default_factory=dict)
    """Another recognizer for some language codes."""
    cascade: dict[str, Any] = Field(default_factory=dict)
    """Options of the `cascade` plugin, which runs `asr` when that is a recognizer."""
    language: str | None = None
    """Several, between commas, are told apart turn by turn."""
    voices: Path | None = None
    """A folder with a clip for each person to name."""
    speakers: Speakers = Speakers()
    vocabulary: tuple[str, ...] = ()
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    score: Scoring = Scoring()
    mask: bool = True
    """In a recipe, silence training and development audio outside its labels."""
    qa: Questions | None = None

    @field_validator("routes")
    @classmethod
    def _by_code(cls, routes: dict[str, Spec]) -> dict[str, Spec]:
        return {find_language(language).code: spec for language, spec in routes.items()}

    @property
    def languages(self) -> tuple[Language, ...]:
        named = (self.language or "").split(",")
        return tuple(dict.fromkeys(find_language(name) for name in named if name.strip()))

    @property
    def corrects(self) -> bool:
        """With questions to answer, the LLM is there for those."""
        return self.llm is not None and self.qa is None

    def with_options(self, role: str, **options: object) -> Config:
        spec = Spec.model_validate(getattr(self, role).model_dump(exclude_unset=True) | options)
        return self.model_copy(update={role: spec})

    def untrained(self) -> Config:
        """The system with its models as they are before stages 3 and 4."""
        config = self
        for role in "diarizer", "asr":
            if (spec := getattr(self, role)) and spec.train is not None:
                config = config.with_options(role, train=None)
        return config


def load_config(preset: str | Path, overrides: Iterable[tuple[str, object]] = ()) -> Config:
    """Read a preset's name or a file, then apply dotted keys such as `asr.beam` in order."""
    values = _read(_find(preset, Path()), ())
    for key, value in overrides:
        for part in reversed(key.split(".")):
            value = {part: value}
        values = _merge(values, value)
    return Config.parse(values, preset)


def _find(preset: str | Path, folder: Path) -> Path:
    built_in = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    path = built_in.get(str(preset), folder / preset)
    if not path.is_file():
        raise UsageError(f"{preset}: neither a file nor a preset ({', '.join(built_in)})")
    return path.resolve()


def _read(path: Path, children: tuple[Path, ...]) -> Any:
    if path in children:
        raise UsageError(f"{path} extends itself")
    values = read_yaml(path)
    base = values.pop("extends", None)
    return _merge(_read(_find(str(base), path.parent), (*children, path)) if base else {}, values)


def _expand(spec: object) -> object:
    if not isinstance(spec, str):
        return spec
    plugin, _, model = spec.partition(":")
    return {"plugin": plugin} | ({"model": model} if model else {})


def _merge(old: Any, new: Any, parent: str = "") -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    if new.get("plugin", old.get("plugin")) != old.get("plugin"):
        return new  # One plugin's options mean nothing to another.
    merged = dict(old)
    for key, value in new.items():
        if parent == "routes" or key == "judge" or (not parent and key in _PLUGIN_KEYS):
            value = _expand(value)
        merged[key] = _merge(old.get(key, {}), value, key)
    return merged
