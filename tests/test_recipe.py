"""The stages, through run.sh."""

import json
import shutil

import lhotse
import numpy as np
import pytest
import soundfile

from hintt.data.locale import Locales
from tests.helpers import MINI, RATE, ROOT, recipe, save, speech

LAPTOP = "--config", ROOT / "egs" / "mini" / "conf" / "mini.yaml"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work dir")
    out, _ = recipe("mini", "--work-dir", folder)
    assert all(f"Table {number}" in out for number in (1, 2, 3))
    return folder


def test_scores_and_submission(work):
    scores = json.loads((work / "exp" / "mini" / "scores.json").read_text())
    assert list(scores) == ["dev"]
    assert list(scores["dev"]["locales"]) == ["en-GB", "en-US"]
    assert scores["dev"]["tcpwer"] < 15
    assert scores["dev"]["der"] < 12
    line = (work / "exp" / "mini" / "eval" / "submission.stm").read_text().splitlines()[0]
    assert line.startswith("English_American_0006_001 1 S1 ")
    assert line.endswith("early this year")


def test_lhotse_and_kaldi_read_what_is_prepared(work):
    data = work / "data" / "train"
    recordings, supervisions = (
        lhotse.load_manifest(data / f"{name}.jsonl.gz") for name in ("recordings", "supervisions")
    )
    lhotse.validate_recordings_and_supervisions(recordings, supervisions)
    for path in data / "cuts.jsonl.gz", work / "dump" / "dev" / "en-US" / "cuts.jsonl.gz":
        lhotse.validate(lhotse.load_manifest(path), read_data=True)
    _, imported, _ = lhotse.kaldi.load_kaldi_data_dir(data / "kaldi", RATE)
    assert sorted(s.text for s in imported) == sorted(s.text for s in supervisions)


def test_a_second_run_skips_and_a_lost_output_is_made_again(work):
    (work / "exp" / "mini" / "dev" / "hyp.rttm").unlink()
    _, err = recipe("mini", "--work-dir", work, "--stop_stage=5")
    assert "hyp.rttm is missing" in err
    assert "not done yet" not in err
    assert "up to date" in err
    assert (work / "exp" / "mini" / "dev" / "hyp.rttm").exists()


def test_a_stage_names_the_one_that_it_needs(hintt, work, tmp_path):
    assert "run stage 1" in hintt("decode", *LAPTOP, "--work-dir", tmp_path, status=1).err
    shutil.copytree(work / "data", tmp_path / "data")
    assert "run stage 2" in hintt("decode", *LAPTOP, "--work-dir", tmp_path, status=1).err
    changed = "--tag", "mini", "--set", "asr.beam=2"
    _, err = hintt("report", *LAPTOP, "--work-dir", work, *changed, status=1)
    assert "settings changed; run stage 5" in err


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["--stage", "abc"], "--stage"),
        (["--stage", "5", "--stop-stage", "3"], "--stop-stage"),
        (["--tag"], "--tag needs a value"),
        (["--HOME", "x"], "--HOME"),
        (["stray"], "stray"),
        (["--locales", "xx"], "no locale 'xx'"),
        (["--set", "asr.baem=$(id)"], "baem"),
    ],
)
def test_wrong_options(tmp_path, arguments, named):
    assert named in recipe("mini", "--work-dir", tmp_path, *arguments, status=2).err
    assert not list(tmp_path.iterdir())


def test_every_locale_is_found_under_its_distributed_names(hintt, tmp_path):
    folders = {
        "MLC-SLM_Workshop-Training_Set_1/data/English/Filipino_English/0022": "en-PH",
        "MLC-SLM_Workshop-Training_Set_2/data/French/0158": "fr",
        "MLC-SLM_Workshop-Training_Set_2/data/french_canada": "fr-CA",
    } | {f"MLC-SLM-2-Workshop-Development/data/{x.folders[0]}": x.code for x in Locales().values()}
    for folder in folders:
        audio = save(tmp_path / "corpus" / folder / "0318_001_phone.wav", np.zeros(RATE))
        audio.with_suffix(".txt").write_text(f"0\t1\tO1\t{folder}\n")
    hintt("prepare", tmp_path / "corpus", "--work-dir", tmp_path)
    cuts = [
        c
        for s in ("train", "dev")
        for c in lhotse.load_manifest(tmp_path / "data" / s / "cuts.jsonl.gz")
    ]
    assert {cut.supervisions[0].text: cut.locale for cut in cuts} == folders
    assert len(folders) == 3 + 21
    assert "Portuguese_Brazil_0318_001_phone" in [cut.id for cut in cuts]


def test_what_is_skipped_is_reported(hintt, tmp_path):
    folder = tmp_path / "corpus" / "dev" / "Thai"
    for name in "a", "unlabelled", "../Elvish/b":
        save(folder / f"{name}.wav", np.zeros(RATE))
    (folder / "a.txt").write_text(
        "0 0.5 O1 kept\nx y O1 bad\n0.5 0.5 O1 instant\n0.6 0.7 O2\n0.8 9 O2 long"
    )
    _, err = hintt("prepare", tmp_path / "corpus", "--work-dir", tmp_path)
    assert all(
        part in err
        for part in ("a.txt:2", "a.txt:3", "a.txt:4", "a.txt:5", "unlabelled.wav", "Elvish")
    )
    kept = lhotse.load_manifest(tmp_path / "data" / "dev" / "supervisions.jsonl.gz")
    assert [(s.text, s.end) for s in kept] == [("kept", 0.5), ("long", 1)]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_masking_is_sample_exact_and_follows_the_labels(hintt, tmp_path, subtype):
    source = save(tmp_path / "corpus" / "dev" / "German" / "a.wav", speech(0, 1), subtype=subtype)
    before, original = source.read_bytes(), soundfile.read(source)[0]
    for first, stop in (8001, 20003), (100, 70000):
        source.with_suffix(".txt").write_text(f"{first / RATE}\t{stop / RATE}\tO1\tja\n")
        hintt("prepare", tmp_path / "corpus", "--work-dir", tmp_path)
        hintt("mask", *LAPTOP, "--work-dir", tmp_path)
        (masked,) = (tmp_path / "dump" / "dev" / "de" / "audio").iterdir()
        expected = np.zeros_like(original)
        expected[first:stop] = original[first:stop]
        np.testing.assert_array_equal(soundfile.read(masked)[0], expected)
    assert source.read_bytes() == before


def test_the_synthetic_audio_is_small():
    assert sum(path.stat().st_size for path in MINI.parent.rglob("*.opus")) < 2e6
