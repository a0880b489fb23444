"""Progress through a batch of audio, on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {n:.1f}/{total:.1f} min of audio, {remaining} left"


def log_to_stderr() -> None:
    handler, log = logging.StreamHandler(), logging.getLogger("hintt")
    handler.setFormatter(logging.Formatter("hintt: %(message)s"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def redraw_pause() -> float:
    return 0.1 if sys.stderr.isatty() else 30  # A log file keeps every redraw.


@contextmanager
def audio_bar(seconds: float, name: str = "transcribing") -> Iterator[Callable[[float], object]]:
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    total = max(seconds / 60, 1e-6)
    pause = redraw_pause()
    style = {"bar_format": _FORMAT, "smoothing": 0, "mininterval": pause, "disable": not seconds}
    with (
        tqdm(total=total, desc=name, **style) as bar,  # type: ignore[call-overload]
        logging_redirect_tqdm([logging.getLogger("hintt")]),
    ):
        yield lambda done: bar.update(min(done / 60, total - bar.n))
        bar.update(total - bar.n)
