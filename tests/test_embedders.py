import json
import shutil
import subprocess
import sys

import kaldiio
import numpy as np
import onnx
import pytest
import torch
import yaml
from numpy.testing import assert_allclose

from hintt.models import fbank
from hintt.models.pyannote import import_pyannote
from hintt.models.resnet import ResNet34, SimAmResNet100
from tests.helpers import GOLDEN, QUICK, ROOT, SAMPLE, built, recipe, save, scores, speech

RESNET, SIMAM = GOLDEN / "wespeaker-tiny-resnet34", GOLDEN / "wespeaker-tiny-simam"
SEGMENTER = GOLDEN / "diarizen-tiny-large"


def golden(model):
    expected = np.load((model if model.is_dir() else model.parent) / "expected.npz")
    embedder = built(
        "embedder", embedder=f"wespeaker:{model}", settings={"embedder.precision": "float32"}
    )
    return embedder, expected["pcm"] / np.float32(32768), expected["masks"].astype("f"), expected


@pytest.mark.parametrize("model", [RESNET, RESNET / "pytorch_model.bin"])
@torch.no_grad()
def test_resnet34(model):
    embedder, waves, masks, expected = golden(model)
    for name in "embedding", "embedding_pyannote":
        assert_allclose(embedder.embed(waves)[:, 0], expected[name], atol=1e-3)
    found = embedder.embed(waves, masks)
    # For a mask with too little in it upstream gives the bias, which then passes for a voice.
    theirs = expected["embedding_weighted"].copy()
    theirs[np.isclose(theirs, embedder.network.seg_1.bias, atol=1e-3).all(2)] = np.nan
    assert_allclose(found, theirs, atol=1e-3)
    dropped = fbank.embed_chosen_frames(embedder.network, fbank.features(waves, "cpu"), masks, 9)
    assert_allclose(dropped, expected["embedding_frames_dropped"], atol=1e-3)


@torch.no_grad()
def test_simam():
    embedder, waves, masks, expected = golden(SIMAM)
    banks = torch.from_numpy(expected["fbank"])
    assert_allclose(torch.stack([*map(fbank.fbank, torch.from_numpy(waves))]), banks, atol=2e-3)
    banks -= banks.mean(1, keepdim=True)
    assert_allclose(
        embedder.network.front.frames(banks),
        expected["trunk"].reshape(2, 160, -1),
        atol=1e-4,
        rtol=1e-4,
    )
    assert_allclose(embedder.network(banks), expected["embedding"], atol=1e-4)
    assert_allclose(embedder.embed(waves, masks), expected["embedding_frames_dropped"], atol=1e-3)


def test_published_shapes():
    published = json.loads((GOLDEN / "wespeaker-published-shapes.json").read_text())
    with torch.device("meta"):
        networks = {"ResNet34": ResNet34(32, 256), "SimAM_ResNet100_ASP": SimAmResNet100(64, 256)}
    for name, network in networks.items():
        shapes = {key: list(tensor.shape) for key, tensor in network.state_dict().items()}
        assert shapes == published[name]["shapes"]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Each bin's largest value, with WeSpeaker's names for the input and output."""
    graph = "g (float[B, T, 80] feats) => (float[B, 80] embs)"
    body = "{ embs = ReduceMax <axes = [1], keepdims = 0> (feats) }"
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 14]> {graph} {body}')
    onnx.save(model, path := tmp_path_factory.mktemp("onnx") / "model.onnx")
    return path


def test_onnx_hears_only_the_chosen_frames(export):
    _, waves, masks, _ = golden(SIMAM)
    found = built("embedder", embedder=f"onnx:{export.parent}").embed(waves, masks)
    chosen = fbank.features(waves, "cpu")[1][masks[1, 0].repeat(2) > 0]
    assert_allclose(found[1, 0], chosen.amax(0), atol=1e-5)
    assert np.isnan(found[:, 2]).all()


@pytest.mark.parametrize("diarizer", ["vad-cluster", f"diarizen:{SEGMENTER}"])
@pytest.mark.parametrize("embedder", ["ge2e", f"wespeaker:{RESNET}", f"wespeaker:{SIMAM}", "onnx"])
def test_every_embedder_with_both_diarizers(hintt, tmp_path, export, diarizer, embedder):
    embedder = embedder.replace("onnx", f"onnx:{export}")
    audio = save(tmp_path / "a.wav", speech(3, 5))
    options = "--diarizer", diarizer, "--embedder", embedder, "--set", "speakers={min: 2, max: 2}"
    hintt("embed", audio, *options, "--out", tmp_path)
    vectors = kaldiio.load_scp(str(tmp_path / "xvector.scp"))
    speakers = dict(map(str.split, (tmp_path / "utt2spk").read_text().splitlines()))
    assert set(speakers.values()) == {"a-S1", "a-S2"}
    assert_allclose(np.median([np.linalg.norm(vectors[name]) for name in speakers]), 1, atol=1e-3)


def test_another_network_is_refused(hintt):
    command = "transcribe", SAMPLE, *QUICK, "--embedder", f"wespeaker:{SEGMENTER}"
    assert "neither a ResNet34's" in hintt(*command, status=1).err


def test_the_example_package_serves_stage_5(tmp_path):
    source = shutil.copytree(ROOT / "examples" / "embedder", tmp_path / "source")
    uv = shutil.which("uv") or ROOT / "tools" / "uv" / "bin" / "uv"
    install = uv, "pip", "install", "--python", sys.executable, "--no-deps", "--target"
    subprocess.run([*install, tmp_path / "site", source], check=True, capture_output=True)
    options = "--work-dir", tmp_path, "--embedder", "spectrum", "--test-sets", "dev"
    recipe("mini", *options, PYTHONPATH=str(tmp_path / "site"))
    assert scores(tmp_path / "exp" / "mini_embedder=spectrum")["der"] < 30


def test_a_pyannote_pipeline_from_local_files(hintt, tmp_path, monkeypatch):
    monkeypatch.setenv("PYANNOTE_METRICS_ENABLED", "1")
    task, lightning = import_pyannote("core.task"), __import__("lightning")
    assert not import_pyannote("telemetry.metrics").is_metrics_enabled()
    segmenter = import_pyannote("models.segmentation").PyanNet(lstm={"num_layers": 1})
    frames = task.Problem.MONO_LABEL_CLASSIFICATION, task.Resolution.FRAME, 5.0
    segmenter.specifications = task.Specifications(
        *frames, classes=["a", "b"], powerset_max_classes=2, permutation_invariant=True
    )
    segmenter.build()
    segmenter.classifier.bias.data[1] = 100  # Someone always speaks.
    embedder = import_pyannote("models.embedding").XVectorSincNet()
    embedder.specifications = task.Specifications(
        task.Problem.REPRESENTATION, task.Resolution.CHUNK, 2.0
    )
    folder = tmp_path / "pipeline"
    for name, model in ("segmentation", segmenter), ("embedding", embedder):
        stored = {"state_dict": model.state_dict(), "hyper_parameters": dict(model.hparams)}
        model.on_save_checkpoint(stored)
        (folder / name).mkdir(parents=True)
        version = {"pytorch-lightning_version": lightning.__version__}
        torch.save(stored | version, folder / name / "pytorch_model.bin")
    shutil.copytree(GOLDEN / "diarizen-backend" / "plda", folder / "plda")
    parts = {name: f"$model/{name}" for name in ("segmentation", "embedding", "plda")}
    linkage = {"method": "centroid", "min_cluster_size": 2, "threshold": 0.7}
    config = {
        "pipeline": {
            "name": "pyannote.audio.pipelines.SpeakerDiarization",
            "params": parts | {"clustering": "AgglomerativeClustering"},
        },
        "params": {"clustering": linkage, "segmentation": {"min_duration_off": 0.0}},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = "transcribe", save(tmp_path / "a.wav", speech(3, 6)), *QUICK
    command += "--diarizer", f"pyannote:{folder}", "--num-speakers", 1
    assert "S1: Did he say" in hintt(*command).out
    (folder / "config.yaml").write_text("pipeline: {name: pyannote.audio.pipelines.pyannoteai.SDK}")
    assert "only a plain" in hintt(*command, status=1).err
