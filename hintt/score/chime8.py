"""CHiME-8's English normaliser, as changes to Whisper's, which transformers has."""

import re
from collections.abc import Callable
from functools import cache

from hintt import hub

_SPELLINGS = "openai/whisper-tiny", "normalizer.json"
_FILLERS = r"\b(hm+|mhm|mm+|m+h|um+|uhm+|a+h+|ha+|u+h+|hu+|h+u+h+|eh)\b"
_FIRST = {
    "’": "'",
    r"\b(o+h+|h+o+)\b": "oh",
    r"\bwi[ -]fi\b": "wifi",
    r"\bgoin\b": "going",
    r"\bshan't\b": "shall not",
    r"(?<!\S)ain't(?!\S)": "ain not",
    r"\bokay\b": "ok",
    r"\bsetup\b": "set up",
    r"\beveryday\b": "every day",
}


@cache
def normalizer() -> Callable[[str], str]:
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    spellings = hub.read_json(hub.locate(_SPELLINGS[0], _SPELLINGS[1:]), _SPELLINGS[1])
    whisper = EnglishTextNormalizer(spellings)
    numbers = whisper.standardize_numbers
    names = {value: name for name, value in (numbers.ones | numbers.tens).items()}
    ordinals = (numbers.ones_suffixed | numbers.tens_suffixed).items()
    fixed = {f"{value}{ending}": name for name, (value, ending) in ordinals}
    fixed |= {"0": "zero", "100": "hundred", "000": "thousand", "1000": "thousand"}

    def spell(word: str) -> str:
        if word in fixed or not re.fullmatch("0*[0-9]{1,3}", word):
            return fixed.get(word, word)
        hundreds, rest = divmod(int(word), 100)
        parts = [rest] if rest < 20 else [rest - rest % 10, rest % 10]
        words = [f"{names[hundreds]} hundred"] if hundreds else []
        return " ".join(words + [names[part] for part in parts if part]) or "zero"

    def spell_numbers(text: str) -> str:
        text = re.sub(r"\$([\d.]*\d)|(\d)\$", r"\1\2 dollars", text)
        return " ".join(map(spell, re.sub(r"(\d)%", r"\1 percent", text).split()))

    whisper.ignore_patterns = "^$"
    whisper.replacers = _FIRST | whisper.replacers
    whisper.standardize_numbers = spell_numbers
    return lambda text: " ".join(re.sub(_FILLERS, "", whisper(f"{text} ")).split())
