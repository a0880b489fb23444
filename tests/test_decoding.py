"""Loops, their recovery, hints and packing."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hintt as api
from hintt import Turn
from hintt.decode import packing
from hintt.decode.loops import cut_loops, has_loop
from hintt.decode.recovery import decode, recognize
from hintt.decode.search import search
from hintt.interfaces import Clip
from hintt.models.whisper import Whisper
from tests.helpers import RATE, TINY, speech
from tests.scripted import Recital

ORDINARY = "".join(chr(0x3042 + number * number % 83 + number // 83) for number in range(500))


@pytest.mark.parametrize(
    ("text", "cut"),
    [
        ("and " + "well so " * 200 + "on", "and well so on"),
        ("はい" * 200 + ORDINARY, "はい" + ORDINARY),
        ("abcdefghijk" * 10, "abcdefghijk"),
        ("no no no, " * 3, None),
        ("one two three four five six seven eight nine ten " * 9, None),
        (ORDINARY, None),
    ],
)
def test_loops(text, cut):
    assert has_loop(text) == bool(cut)
    assert cut_loops(text) == (cut or text)


def test_a_looping_row_stops_early_and_is_tried_again():
    attempts = []

    def begin(items, seeds):
        attempts.append(dict(zip(items, seeds, strict=True)))
        recovers = {"fine": 1, "passing": 3, "stuck": 9}
        return Recital(["ok" if len(attempts) >= recovers[x] else "ha " * 3000 for x in items])

    fine, passing, stuck = decode(begin, ["fine", "passing", "stuck"], [1, 2, 3])
    assert [len(attempt) for attempt in attempts] == [3, 2, 2, 1]
    assert len({attempt["stuck"] for attempt in attempts}) == 4
    assert [x.hypotheses[0].text.strip() for x in (fine, passing, stuck)] == ["ok", "ok", "ha"]
    assert (passing.flags, stuck.flags) == ((), ("loop",))
    assert stuck.hypotheses[0].length <= 8


def test_sampling_keeps_to_the_likeliest_95_percent():
    class Dice(Recital):
        def start(self, width):
            return torch.tensor([0, 0.6, 0.36, 0.04]).log().expand(len(self.scripts), -1)

    dice = Dice(["a" * 99] * 300)
    dice.limits = [1] * 300
    drawn = [best.tokens[0] for best, *_ in search(dice, temperature=1, seeds=range(300))]
    assert set(drawn) == {1, 2}
    assert drawn.count(1) / 300 == pytest.approx(0.625, abs=0.08)


def test_a_hint_never_comes_back_as_the_transcript():
    def begin(clips):
        return Recital([", ".join(clip.vocabulary) or "hello" for clip in clips])

    (result,) = recognize(begin, [Clip(None, None, 0, ("Lhotse", "Kaldi"))], 1)
    assert result.hypotheses[0].text == "hello"


def test_a_hint_steers_whisper():
    exact = {"asr.precision": "float32"}  # The two spellings are nearly tied.
    system = api.load(asr=TINY, language="en", vocabulary=["Kitchin", "Roofe"], settings=exact)
    assert "roofe" in system(speech(1), RATE).segments[0].text.lower()


def test_running_out_of_memory_halves_the_batch(monkeypatch):
    system = api.load(asr=TINY, language="en", cascade={"pack": False})
    begin, sizes = Whisper.begin, []

    def cramped(self, clips):
        sizes.append(len(clips))
        if len(clips) > most:
            raise torch.OutOfMemoryError
        return begin(self, clips)

    monkeypatch.setattr(Whisper, "begin", cramped)
    most = 2
    assert len(system(speech(0, 1, 3, 6, pause=2), RATE).segments) == 4
    assert sizes == [4, 2, 2]
    most = 0
    with pytest.raises(api.HinttError, match="out of memory even for one"):
        system(speech(3), RATE)


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(1, 29)), max_size=30))
def test_packing_hears_all_speech_once(places):
    turns = [Turn(start, start + length, str(start % 3)) for start, length in places]
    windows = packing.pack(packing.with_margins(list(packing.without_overlap(turns)), 0.2), 30)
    assert all(sum(piece.seconds for piece in window) <= 30 for window in windows)
    heard = [
        t for window in windows for p in window for t in range(int(p.turn.start), int(p.turn.end))
    ]
    assert heard == sorted({t for turn in turns for t in range(turn.start, turn.end)})
