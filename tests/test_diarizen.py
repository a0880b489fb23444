"""DiariZen, against upstream's outputs."""

import json
import os
import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from hintt.data.labels import read_transcripts
from hintt.data.sources import SeekableAudio
from hintt.diarize import windows
from hintt.diarize.clustering import agglomerate, assign
from hintt.diarize.vbx import Vbx
from hintt.models import wavlm
from hintt.models.diarizen_files import Layout
from hintt.models.diarizen_training import SegmenterTask, SegmenterTraining
from hintt.models.segmenter import Architecture, Segmenter
from hintt.settings import Speakers
from tests.helpers import GOLDEN, QUICK, RATE, SAMPLE, built, save, speech

BACKEND, LARGE = GOLDEN / "diarizen-backend", GOLDEN / "diarizen-tiny-large"
CASES = json.loads((BACKEND / "cases.json").read_text())
SHAPES = json.loads((GOLDEN / "diarizen-published-shapes.json").read_text())
RESNET = f"wespeaker:{GOLDEN / 'wespeaker-tiny-resnet34'}"
EXACT = {"diarizer.precision": "float32", "embedder.precision": "float32"}


def assert_same_turns(found, path, end=np.inf):
    def tracks(turns):
        names = {turn.speaker for turn in turns}
        own = (
            [(t.start, min(t.end, end)) for t in sorted(turns) if t.speaker == x and t.start < end]
            for x in names
        )
        return sorted(own)

    for ours, theirs in zip(tracks(found), tracks(read_transcripts(path)[0].turns), strict=True):
        assert_allclose(ours, theirs, atol=1.1e-3)


@pytest.mark.parametrize("style", ["base", "large"])
@torch.no_grad()
def test_forward_pass_and_loss(style):
    layout = Layout.read(folder := GOLDEN / f"diarizen-tiny-{style}")
    task, expected = SegmenterTask(layout, SegmenterTraining()), np.load(folder / "expected.npz")
    network, waves, seen = task.module, torch.from_numpy(expected["pcm"] / np.float32(32768)), {}
    for name, module in {
        "conv_features": network.wavlm_model.feature_extractor,
        "conformer_input": network.lnorm,
        "conformer_output": network.conformer,
    }.items():
        module.register_forward_hook(lambda _, __, x, name=name: seen.update({name: x[0]}))
    seen["log_probs"] = network(waves)
    seen["hidden_states"] = torch.stack([x[0] for x in network.wavlm_model.states(waves)])
    seen["powerset_mapping"] = layout.args.classes()
    seen["multilabel"] = seen["powerset_mapping"][seen["log_probs"].argmax(-1)]
    target = torch.from_numpy(expected["target"]).float()
    seen["target_classes"] = task.classes(seen["log_probs"], target)
    seen["loss"] = task.loss({"waves": waves, "labels": target}) / target.numel()
    assert seen.keys() == expected.keys() - {"pcm", "target"}
    for name, tensor in seen.items():
        assert_allclose(tensor.float(), expected[name], atol=1e-4, rtol=0, err_msg=name)


@torch.no_grad()
def test_long_windows_go_in_pieces_with_equal_output(monkeypatch):
    network, wave = Layout.read(LARGE).load(), torch.from_numpy(speech(0, 1, 2))[None]
    in_pieces = network(wave)
    monkeypatch.setattr(wavlm, "_FRAMES_AT_ONCE", 10**6)
    assert_allclose(in_pieces, network(wave), atol=1e-4)


@pytest.mark.parametrize("name", SHAPES)
def test_published_shapes(name):
    published = SHAPES[name]
    assert wavlm.preset(name).items() <= published["wavlm_config"].items()
    with torch.device("meta"):
        network = Segmenter(Architecture(**published["model_args"]), wavlm.preset(name))
    assert {key: list(x.shape) for key, x in network.state_dict().items()} == published["shapes"]


@pytest.mark.parametrize("name", CASES)
def test_backend(name):
    expected, given = np.load(BACKEND / f"{name}.npz"), CASES[name]["clustering"]
    window, embeddings = CASES[name]["inference"]["seg_duration"], expected["embeddings"]
    found = windows.Windows(windows.median_filtered(expected["segmentations"]), window, window / 10)
    assert len(windows.window_starts(CASES[name]["audio_seconds"], window, window / 10)) == len(
        embeddings
    )
    assert_array_equal(found.tracks, expected["filtered"])
    assert_array_equal(count := found.count(given["max_speakers"]), expected["count"])
    assert_array_equal(kept := found.reliable(embeddings), expected["kept"])
    if name == "vbx":
        centroids = Vbx(BACKEND / "plda", given["lda_dim"]).centroids(embeddings[kept], 0.6)
    else:
        bounds = Speakers(min=given["min_speakers"], max=given["max_speakers"])
        centroids = agglomerate(embeddings[kept], 0.7, 16, bounds)
    assert_allclose(centroids, expected["centroids"], atol=1e-4, rtol=1e-4)

    speakers, theirs = assign(embeddings, found.active, centroids), expected["hard_clusters"]
    if name == "ahc-silent-slot":  # Upstream lets silent slots take speakers from these two.
        robbed = speakers != theirs
        assert (theirs[robbed] == -2).sum() == 2
        assert (speakers[robbed] >= 0).all()
        speakers = theirs.astype(int)
    first = int(name == "vbx")  # There upstream's label 0 is its phantom speaker.
    assert_array_equal(speakers[found.active], theirs[found.active] - first)
    assert_array_equal(votes := found.votes(speakers), expected["activations"][:, first:])
    assert_array_equal(active := windows.speaking(votes, count), expected["discrete"][:, first:])
    assert_same_turns(windows.frame_turns(active), BACKEND / f"{name}.rttm")


def test_whole_pipeline(hintt, tmp_path):
    expected = np.load(LARGE / "pipeline.npz")
    diarizer = built("diarizer", diarizer=f"diarizen:{LARGE}", embedder=RESNET, settings=EXACT)
    path = save(tmp_path / "a.wav", expected["pcm"] / np.float32(32768), subtype="FLOAT")
    audio = SeekableAudio(path, 7.3, [1])  # At its own level, as upstream hears it.
    assert_array_equal(diarizer.segment(audio, 2, 0.5), expected["segmentations"])
    found = windows.Windows(expected["filtered"], 2, 0.5)
    embeddings = diarizer.embed(found, audio)
    heard = ~np.isnan(embeddings).any(2)
    assert heard.sum() >= expected["kept"].sum()
    assert_allclose(embeddings[heard], expected["embeddings"][heard], atol=1e-3)

    system = "--diarizer", f"diarizen:{LARGE}", "--embedder", RESNET
    exact = [part for pair in EXACT.items() for part in ("--set", "=".join(pair))]
    hintt("embed", path, *system, *exact, "--out", tmp_path)
    fields = map(str.split, (tmp_path / "segments").read_text().splitlines())
    turns = [windows.Turn(float(a), float(b), name.split("-")[1]) for name, _, a, b in fields]
    assert_same_turns(turns, LARGE / "pipeline.rttm", 7.3)


@pytest.mark.parametrize("seconds", [0.01, 0.4])
def test_shorter_than_a_window(hintt, tmp_path, seconds):
    path = save(tmp_path / "a.wav", speech(6)[: int(seconds * RATE)])
    out, _ = hintt(
        "transcribe", path, *QUICK, "--diarizer", f"diarizen:{LARGE}", "--format", "rttm"
    )
    assert all(float(x[3]) + float(x[4]) <= seconds for x in map(str.split, out.splitlines()))
    assert bool(out) == (seconds > 0.1)


class Harmful:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_checkpoints_are_refused_with_the_reason(hintt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(LARGE, tmp_path / "model")
    command = "transcribe", SAMPLE, *QUICK, "--diarizer", f"diarizen:{folder}"
    tensors = torch.load(weights := folder / "pytorch_model.bin")
    torch.save({name: x for name, x in tensors.items() if name != "proj.bias"}, weights)
    assert "1 missing (proj.bias)" in hintt(*command, status=1).err
    torch.save(tensors | {"more": Harmful()}, weights)
    assert "pickled code" in hintt(*command, status=1).err
    assert not (tmp_path / "ran").exists()
    (folder / "config.toml").write_text('[model]\npath = "os.system"')
    assert "its model is os.system" in hintt(*command, status=1).err
    (folder / "config.toml").unlink()
    assert "config.toml is missing" in hintt(*command, status=1).err


def test_vbx_keeps_to_the_bounds_and_to_its_embedder(hintt, tmp_path):
    folder = shutil.copytree(LARGE, tmp_path / "model")
    shutil.copytree(BACKEND / "plda", folder / "plda")
    command = "transcribe", save(tmp_path / "a.wav", speech(0, 1)), *QUICK, "--format", "rttm"
    command += "--diarizer", f"diarizen:{folder}", "--set", "diarizer.clustering=vbx"
    assert "another embedder (ResNet34, not GE2E)" in hintt(*command, status=2).err
    assert "24 dimensions" in hintt(*command, "--embedder", RESNET, status=1).err
    transform = dict(np.load(path := folder / "plda" / "xvec_transform.npz"))
    np.savez(path, **transform | {"mean1": transform["mean1"][:16], "lda": transform["lda"][:16]})
    for count in 1, 3:
        out, _ = hintt(*command, "--embedder", RESNET, "--num-speakers", count)
        assert min(count, 2) <= len({line.split()[7] for line in out.splitlines()}) <= count
