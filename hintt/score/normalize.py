"""Text as it is scored."""

import string
import unicodedata
from collections.abc import Iterable

import regex

from hintt.data.locale import Unit
from hintt.score import chime8
from hintt.transcript import UNSPACED

DESCRIPTIONS = {
    "mlcslm1": "mlcslm1 (exactly the 1st challenge's)",
    "mlcslm2": "mlcslm2 (approximates the 2nd challenge's)",
    "chime8": "chime8 (approximates CHiME-8's, for English)",
}
_CHARACTER_LANGUAGES = {"ja", "ko", "th", "zh", "yue", "lo", "km", "my", "bo"}
_FIRST_DELETED = str.maketrans(
    "", "", "".join(set(string.punctuation) - {"'", "-"}) + "。、？！・¿¡，"
)
_FIRST_CHARACTER = regex.compile(
    "[\u0e00-\u0e7f\u1100-\u11ff\u2e80-\ua4cf\ua840-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff01-\uff60"
    "\uff65-\uffdc\U00020000-\U0002ffff]"
)
_NOT_LATIN = regex.compile(r"[^\p{Latin}\x00-\x7f]")
_ANY = regex.compile(r"\S")
_DASHES, _PUNCTUATION = regex.compile(r"[\p{Pd}\u200b]"), regex.compile(r"\p{P}")


def normalize(text: str, profile: str) -> str:
    if profile == "chime8":
        return chime8.normalizer()(text)
    if profile == "mlcslm1":
        return " ".join(text.lower().translate(_FIRST_DELETED).split())
    text = unicodedata.normalize("NFC", text.replace("İ", "i").lower())
    return " ".join(_PUNCTUATION.sub("", _DASHES.sub(" ", text)).split())


def tokens(text: str, profile: str, unit: Unit, split_latin: bool = False) -> str:
    """Scored tokens between spaces. Within other scripts, Latin words and numbers stay whole."""
    text = normalize(text, profile)
    if unit == "word":
        return text
    single = _FIRST_CHARACTER if profile == "mlcslm1" else _ANY if split_latin else _NOT_LATIN
    return " ".join(single.sub(r" \g<0> ", text).split())


def mostly(script: str, texts: Iterable[str]) -> bool:
    letters = regex.sub(r"\P{L}+", "", "".join(texts))
    return 2 * len(regex.sub(f"{script}+", "", letters)) < len(letters)


def unit_of(language: str | None, texts: Iterable[str]) -> Unit:
    """By the language, or else by the script of the references."""
    if language:
        return "character" if language in _CHARACTER_LANGUAGES else "word"
    return "character" if mostly(rf"(?:{UNSPACED}|\p{{Hangul}})", texts) else "word"
