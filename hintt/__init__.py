"""Who spoke when, and what they said.

>>> import hintt
>>> system = hintt.load("laptop")
>>> for segment in system("talk.mp3").segments:
...     print(segment.speaker, segment.text)
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from hintt.errors import HinttError
from hintt.transcript import Hypothesis, Segment, Transcript, Turn, Word

if TYPE_CHECKING:
    from hintt.system import System

__all__ = ["HinttError", "Hypothesis", "Segment", "Transcript", "Turn", "Word", "load"]
__version__ = "0.1.0"


def load(
    preset: str | Path = "laptop", settings: Mapping[str, object] | None = None, **parts: object
) -> System:
    """Build a system from a preset's name or a YAML file.

    Keywords replace top-level keys (`asr="whisper:openai/whisper-tiny"`), and `settings` takes
    the dotted keys of `--set` (`{"asr.beam": 5}`).
    """
    from hintt.config import load_config
    from hintt.system import System

    return System(load_config(preset, [*parts.items(), *(settings or {}).items()]))
