"""Locales: one YAML file each, named for its code."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from hintt.errors import UsageError
from hintt.language import Language
from hintt.settings import Settings, read_yaml

type Unit = Literal["word", "character"]

BUILT_IN = Path(__file__).parent / "locales"


class Locale(Settings):
    code: str
    language: str
    prompt_name: str
    unit: Unit = "word"
    folders: Annotated[tuple[str, ...], Field(min_length=1)]
    """What a corpus calls it. The first also leads the ids of its recordings."""

    @property
    def spoken(self) -> Language:
        return Language(self.language.lower(), self.prompt_name)

    @property
    def prefix(self) -> str:
        return "_".join(re.findall(r"\w+", self.folders[0]))


def _fold(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


class Locales(dict[str, Locale]):
    """The built-in locales, with those in further folders added or put in their place."""

    def __init__(self, folders: Iterable[Path] = ()) -> None:
        self._by_name: dict[str, Locale] = {}
        for folder in BUILT_IN, *folders:
            if not folder.is_dir():
                raise UsageError(f"{folder}: no such folder of locales")
            for path in sorted(folder.glob("[!.]*.y*ml", case_sensitive=False)):
                locale = Locale.parse(read_yaml(path) | {"code": path.stem}, path)
                self[locale.code] = locale
                self._by_name |= {_fold(name): locale for name in locale.folders}

    def of_folders(self, names: Sequence[str]) -> Locale | None:
        """The longest name that matches wins, so a region comes before its bare language."""
        spelled = map(_fold, [*reversed(names), *map("".join, pairwise(names))])
        best = max((name for name in spelled if name in self._by_name), key=len, default="")
        return self._by_name.get(best)

    def named(self, codes: Iterable[str]) -> list[str]:
        known = {_fold(code): code for code in self}
        try:
            return sorted({known[_fold(code)] for code in codes})
        except KeyError as error:
            raise UsageError(f"no locale {error}; the known ones are {' '.join(self)}") from None
