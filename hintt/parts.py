"""Builds the plugins that a config names, and hands each one what it needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hintt import hub, plugins, store
from hintt.config import Config, Spec
from hintt.errors import UsageError
from hintt.interfaces import Recognizer
from hintt.language import Language
from hintt.store import Store

if TYPE_CHECKING:
    from hintt.correct.corrector import Corrector

_GROUPS: dict[str, tuple[str, ...]] = {
    role: (f"{role}s",) for role in ("diarizer", "embedder", "llm")
}
_GROUPS["asr"] = ("recognizers", "transcribers")


@dataclass(frozen=True, slots=True)
class Part:
    plugin: Any
    fingerprint: str
    """Covers its options, its model's revision and the parts that it was handed."""
    revision: str | None


class Parts:
    """Each is built when first asked for, so a stage imports and downloads only its own."""

    def __init__(self, config: Config, results: Store | None = None) -> None:
        self.config, self.store = config, results or Store()
        self._parts: dict[str, Part] = {}

    def specs(self) -> Iterator[tuple[Spec, tuple[str, ...]]]:
        """Each plugin that the config names, with the groups that it may come from."""
        config = self.config
        yield config.asr, _GROUPS["asr"]
        yield from ((spec, ("recognizers",)) for spec in config.routes.values())
        yield self._cascade, ("transcribers",)
        for role in "diarizer", "embedder", "llm":
            if spec := getattr(config, role):
                yield spec, _GROUPS[role]
        if config.qa:
            yield config.qa.judge, _GROUPS["llm"]

    @property
    def _cascade(self) -> Spec:
        return Spec(plugin="cascade", **self.config.cascade)

    def kind(self, role: str) -> Any:
        return plugins.find(getattr(self.config, role).plugin, *_GROUPS[role])

    def _options(self, spec: Spec, groups: Sequence[str]) -> tuple[Any, Any]:
        kind = plugins.find(spec.plugin, *groups)
        return kind, kind.Options.parse(spec.options, f"options of {spec.plugin}")

    def part(self, spec: Spec, *groups: str) -> Part:
        name = store.key(spec.model_dump(mode="json"), groups[0] in _GROUPS["asr"] or groups)
        if name not in self._parts:
            kind, options = self._options(spec, groups)
            said, revision = options.model_dump(mode="json"), None
            if kind.files and options.model:
                path = hub.locate(options.model, kind.files)
                said["model"] = revision = hub.revision(path, kind.files)
                options = options.model_copy(update={"model": str(path)})
            needs = {need: self._supply(need, spec.plugin) for need in kind.needs}
            plugin = kind(options, **{need: value for need, (value, _) in needs.items()})
            fingerprint = store.key(spec.plugin, said, [mark for _, mark in needs.values()])
            self._parts[name] = Part(plugin, fingerprint, revision)
        return self._parts[name]

    def _supply(self, need: str, user: str) -> tuple[object, object]:
        """Something that a plugin needs, and what it adds to that plugin's fingerprint."""
        match need:
            case "device":
                from hintt.device import pick_device

                return pick_device(self.config.device), None
            case "store":
                return self.store, None
            case "embedder":
                embedder = self.role("embedder", user)
                return embedder.plugin, embedder.fingerprint
            case "recognizers":
                return self._recognizers()
        raise UsageError(f"the {user} plugin needs {need!r}, which hintt does not supply")

    def role(self, role: str, user: str = "this") -> Part:
        if (spec := getattr(self.config, role)) is None:
            raise UsageError(f"{user} needs a plugin as its {role}; name one with --{role}")
        return self.part(spec, *_GROUPS[role])

    def _recognizers(self) -> tuple[Callable[[Language | None], Recognizer], object]:
        specs = {**self.config.routes, "": self.config.asr}
        parts = {code: self.part(spec, "recognizers") for code, spec in specs.items()}

        def choose(language: Language | None) -> Recognizer:
            # A route exists because `asr` lacks a language, so `asr` could not detect it.
            code = language.code if language else next(iter(parts))
            return parts.get(code, parts[""]).plugin

        return choose, {code: part.fingerprint for code, part in parts.items()}

    @cached_property
    def corrector(self) -> Corrector:
        from hintt.correct.corrector import Corrector

        llm = self.role("llm")
        return Corrector(llm.plugin, llm.fingerprint, self.config.gec, self.store)
