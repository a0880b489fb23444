"""Languages, named by code (`de`, `pt-BR`) or in English (`German`)."""

import re
from dataclasses import dataclass
from functools import cache

from babel import Locale

from hintt.errors import UsageError

# Speech corpora and models disagree with CLDR on these.
_ALIASES = {"fil": "tl", "jw": "jv", "nb": "no", "cmn": "zh", "mandarin": "zh"}


@dataclass(frozen=True, slots=True)
class Language:
    code: str
    name: str
    """What prompts call it."""


@cache
def find_language(text: str) -> Language:
    names = {code: name for code, name in Locale("en").languages.items() if "_" not in code}
    wanted = re.split(r"[-_(]", text)[0].strip().lower()
    if wanted not in names and wanted not in _ALIASES:
        wanted = next((code for code, name in names.items() if name.lower() == wanted), wanted)
    code = _ALIASES.get(wanted, wanted)
    if code not in names:
        raise UsageError(f"unknown language {text!r}; give a code such as en, de or th")
    return Language(code, names[code])
