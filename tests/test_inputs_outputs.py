"""Where recordings come from, what they are called, and what is never overwritten."""

import lhotse
import pytest

from tests.helpers import QUICK, rows, said, save, speech


def names(folder):
    return sorted(path.stem for path in folder.glob("*.json"))


def test_ids_are_unique_and_stay_when_files_are_added(hintt, tmp_path):
    folder, out = tmp_path / "in", tmp_path / "out"
    save(folder / "x" / "a.wav", speech(3))
    save(folder / "réunion 1 (final).wav", speech(3))
    save(folder / "$(id).wav", speech(3))
    hintt("transcribe", folder, *QUICK, "--out", out)
    assert names(out) == ["$(id)", "réunion_1_(final)", "x_a"]
    save(folder / "x" / "a.flac", speech(6))
    assert "3 of 4 were already" in hintt("transcribe", folder, *QUICK, "--out", out).err
    assert "cost" in said(out / "x_a.json")
    assert "apple" in said(out / "x_a-2.json")


def test_namesakes_in_separate_runs_and_moved_files(hintt, tmp_path):
    out = tmp_path / "out"
    for folder, line in ("x", 3), ("y", 6):
        hintt("transcribe", save(tmp_path / folder / "a.wav", speech(line)), *QUICK, "--out", out)
    moved = (tmp_path / "y").rename(tmp_path / "z")
    assert "1 of 1 were already" in hintt("transcribe", moved, *QUICK, "--out", out).err
    assert names(out) == ["a", "a-2"]
    assert "cost" in said(out / "a.json")


def test_only_changes_are_recognised_again(hintt, tmp_path):
    command = "transcribe", save(tmp_path / "a.wav", speech(3)), *QUICK, "--out", tmp_path / "out"
    hintt(*command)
    assert "already" in hintt(*command, "--format", "srt").err
    assert "already" not in hintt(*command, "--set", "cascade.margin=0.1").err
    save(tmp_path / "a.wav", speech(6))
    assert "already" not in hintt(*command).err
    assert "apple" in said(tmp_path / "out" / "a.json")


def test_foreign_and_edited_files_are_kept(hintt, tmp_path):
    command = "transcribe", save(tmp_path / "a.wav", speech(3)), *QUICK, "--out", tmp_path
    (notes := tmp_path / "a.txt").write_text("my notes")
    assert "--force" in hintt(*command, status=1).err
    assert notes.read_text() == "my notes"
    hintt(*command, "--force")
    hintt("export", tmp_path / "a.json", "--rename", "S1=Host", "--out", tmp_path)
    hintt(*command, status=1)
    assert "Host: Did he" in notes.read_text()


def test_kaldi_folder(hintt, tmp_path):
    audio, out = save(tmp_path / "two people.wav", speech(0, 1)), tmp_path / "out"
    (tmp_path / "wav.scp").write_bytes(f"\ufeff../call\t{audio}\r\n\r\n".encode())
    (tmp_path / "reco2num_spk").write_text("../call 1\n")
    hintt("transcribe", tmp_path, *QUICK, "--out", out)
    assert {row["speaker"] for row in rows(out / "_call.json")} == {"S1"}


@pytest.mark.parametrize("kind", ["wav.scp", "recordings.jsonl"])
def test_commands_run_only_when_allowed(hintt, tmp_path, kind):
    audio, trace = save(tmp_path / "a.wav", speech(3)), tmp_path / "ran"
    command = f"touch {trace}; cat {audio}"
    if kind == "wav.scp":
        (tmp_path / kind).write_text(f"a {command} |\n")
    else:
        recording = lhotse.Recording.from_file(audio)
        recording.sources = [lhotse.AudioSource("command", [0], command)]
        lhotse.RecordingSet([recording]).to_file(tmp_path / kind)
    assert "--allow-commands" in hintt("transcribe", tmp_path / kind, *QUICK, status=1).err
    assert not trace.exists()
    assert "cost" in hintt("transcribe", tmp_path / kind, *QUICK, "--allow-commands").out


def test_lhotse_cuts(hintt, tmp_path):
    whole = lhotse.Recording.from_file(save(tmp_path / "a.wav", speech(3, 6))).to_cut()
    part = whole.truncate(offset=len(speech(3)) / 16000).with_id("part")
    lhotse.CutSet([whole, part]).to_file(tmp_path / "cuts.jsonl.gz")
    hintt("transcribe", tmp_path / "cuts.jsonl.gz", *QUICK, "--out", tmp_path)
    assert "cost" in said(tmp_path / "a.json")
    assert said(tmp_path / "part.json").startswith("that is fine")
