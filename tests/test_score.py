import json
import subprocess
import sys
import unicodedata

import lhotse
import pytest

from hintt.score.normalize import normalize, tokens, unit_of
from tests.helpers import GOLDEN

LABELS = "0\t4\tO1\tOne, two three four.\n5\t9\tO2\tFive six seven eight\n"


@pytest.fixture
def score(hintt, tmp_path):
    def run(files, *options, status=0):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode())
        sides = "--ref", tmp_path / "ref", "--hyp", tmp_path / "hyp"
        out, err = hintt("score", *sides, "--json", *options, status=status)
        return err if status else json.loads(out)

    return run


def test_first_challenge_normalisation_is_exact():
    lines = (GOLDEN / "normalization.tsv").read_bytes().decode().split("\n")
    table = [line.split("\t") for line in lines if line and not line.startswith("#")][1:]
    assert len(table) > 60
    for locale, case, text, normalized, split, _ in table:
        assert normalize(text, "mlcslm1") == normalized, case
        assert tokens(text, "mlcslm1", unit_of(locale[:2], [])) == split, case


def test_each_kind_of_error(score):
    hypothesis = "a 1 x 0 3 one two tree\na 1 x 3 5 four\na 1 x 5 6 five\na 1 y 7 9 seven eight\n"
    found = score({"ref/a.txt": LABELS, "hyp/a.stm": hypothesis})
    assert (found["miss"], found["false_alarm"], found["confusion"]) == (12.5, 12.5, 12.5)
    assert found["der"] == 37.5
    assert found["cpwer"] == found["tcpwer"] == 100 * 4 / 8


def test_only_tcpwer_minds_the_time(score):
    found = score({"ref/a.txt": "0 1 O1 yes\n", "hyp/a.txt": "20 21 x yes\n"})
    assert (found["tcpwer"], found["cpwer"]) == (200, 0)


def test_both_averages_and_namesakes_across_locales(score):
    files = {"ref/German/a.txt": LABELS, "ref/Japanese/a.txt": "0 1 O1 はい\n"}
    files |= {"hyp/German_a.txt": LABELS, "hyp/Japanese_a.txt": "0 1 x は。\n"}
    found = score(files)
    assert {name: row["unit"] for name, row in found["locales"].items()} == {
        "de": "word",
        "ja": "character",
    }
    assert (found["tcpwer"], found["pooled"]["tcpwer"]) == (25, 10)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "profile", "rate"),
    [
        ("ไม่", "ไม้", "mlcslm2", 100 / 3),
        ("ສະບາຍ", "ສະບາ", "mlcslm2", 20),
        ("Việt", unicodedata.normalize("NFD", "Việt"), "mlcslm2", 0),
        ("Việt", unicodedata.normalize("NFD", "Việt"), "mlcslm1", 100),
    ],
)
def test_scripts(score, reference, hypothesis, profile, rate):
    files = {"ref/a.txt": f"0 1 O1 {reference}", "hyp/a.txt": f"0 1 O1 {hypothesis}"}
    assert score(files, "--normalizer", profile)["tcpwer"] == pytest.approx(rate)


def test_labels_as_people_save_them(score):
    saved = "\ufeff5  9 o2 Five six seven eight \r\n\r\n0 4\to1\tOne, two three four."
    found = score({"ref/a.TXT": saved, "hyp/a.txt": LABELS})
    assert (found["tcpwer"], found["der"]) == (0, 0)


def test_a_bad_line_is_named(score):
    assert "a.txt:2" in score({"ref/a.txt": "0 1 O1 a\n2 x O1 b\n", "hyp/a.txt": LABELS}, status=1)


def test_a_recording_never_decoded_is_an_error(score):
    files = {"ref/a.txt": LABELS, "ref/b.txt": LABELS, "hyp/a.txt": LABELS}
    assert "1 without a hypothesis (b)" in score(files, status=1)
    assert score(files, "--partial")["tcpwer"] == 0


def test_rttm_against_lhotse_supervisions(score, tmp_path):
    supervision = lhotse.SupervisionSegment("s", "a", 1, 4, text="hello", speaker="p")
    (tmp_path / "ref").mkdir()
    lhotse.SupervisionSet([supervision]).to_file(tmp_path / "ref" / "supervisions.jsonl.gz")
    found = score({"hyp/a.rttm": "SPEAKER a 1 1 3 <NA> <NA> x <NA> <NA>\n"})
    assert (found["der"], found["tcpwer"]) == (25, None)


def test_the_table_names_its_method_and_torch_stays_unloaded(tmp_path):
    (path := tmp_path / "a.txt").write_text(LABELS)
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "hintt",
        "score",
        "--ref",
        path,
        "--hyp",
        path,
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(part in done.stdout for part in ("Unit: words", "collar: 5 s", "mlcslm2"))
    assert "| torch" not in done.stderr.replace("  ", "")
