"""Stage 3, and the loop that every model is trained in."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file

from hintt.models.diarizen_training import SegmenterTask
from hintt.train.batches import Order
from tests.helpers import GOLDEN, MINI, QUICK, SAMPLE, TINY, recipe, scores, trained

START = GOLDEN / "diarizen-tiny-large"
QUICKLY = {
    "chunk": 2,
    "shift": 4,
    "epochs": 2,
    "batch_size": 8,
    "rate": 3e-3,
    "precision": "float32",
}


def diarizen(**train):
    diarizer = {"plugin": "diarizen", "model": START, "step": 1, "train": QUICKLY | train}
    return {"extends": "laptop", "asr": TINY, "diarizer": diarizer}


def losses(work, key="eval_loss"):
    history = json.loads((trained(work) / "run" / "history.json").read_text())
    return [row[key] for row in history if key in row]


def test_fine_tuning_and_swapping_the_embedder(hintt, stages, tmp_path, monkeypatch):
    stages("mask", corpus=MINI, **diarizen())
    assert "run stage 3" in stages("decode", status=1).err
    stages("train-diarizer decode report", "--locales", "en-US")
    before, *_, after = losses(stages.work)
    assert after < 0.7 * before
    run = trained(stages.work) / "run"
    assert (run / "loss.png").is_file()
    assert any((run / "tensorboard").iterdir())
    epochs = [load_file(run / f"epoch-{n}.safetensors")["proj.bias"] for n in (1, 2)]
    averaged = torch.load(trained(stages.work) / "model" / "pytorch_model.bin")["proj.bias"]
    torch.testing.assert_close(averaged, sum(epochs) / 2)

    with monkeypatch.context() as patch:
        patch.delattr("hintt.models.segmenter.Segmenter.forward")
        other = "--embedder", f"wespeaker:{GOLDEN / 'wespeaker-tiny-resnet34'}"
        _, err = stages("train-diarizer decode report", "--locales", "en-US", *other)
    assert "up to date" in err
    assert len(list(stages.work.glob("exp/*/scores.json"))) == 2
    assert hintt("compare", *stages.work.glob("exp/*")).out.count("\n| system") == 6

    moved = shutil.move(trained(stages.work) / "model", tmp_path / "moved")
    assert "S1: " in hintt("transcribe", SAMPLE, *QUICK, "--diarizer", f"diarizen:{moved}").out
    assert (
        "run the recipe"
        in hintt("transcribe", SAMPLE, "--preset", tmp_path / "system.yaml", status=2).err
    )


def test_a_run_resumes_mid_epoch_from_the_last_whole_checkpoint(stages, monkeypatch):
    stages("mask train-diarizer", corpus=MINI, **diarizen(save_steps=1))
    undisturbed = torch.load(trained(stages.work) / "model" / "pytorch_model.bin")
    shutil.rmtree(trained(stages.work))
    collate, updates = SegmenterTask.collate, []

    def failing(task, examples, seeds):
        updates.extend(seeds)
        if len(updates) > 3 * 8:
            raise KeyboardInterrupt
        return collate(task, examples, seeds)

    with monkeypatch.context() as patch:
        patch.setattr(SegmenterTask, "collate", failing)
        stages("train-diarizer", status=130)
    newest = max((trained(stages.work) / "run").glob("checkpoint-*"))
    (newest / "model.safetensors").write_bytes(b"cut short")
    _, err = stages("train-diarizer")
    assert f"{newest} is incomplete" in err
    assert "resuming from" in err
    resumed = torch.load(trained(stages.work) / "model" / "pytorch_model.bin")
    torch.testing.assert_close(resumed, undisturbed, atol=0, rtol=0)


def test_patience_stops_training(stages):
    stages("mask train-diarizer", corpus=MINI, **diarizen(epochs=30, patience=1, rate=0.3))
    *earlier, last = losses(stages.work)[1:]
    assert len(earlier) < 10
    assert last >= min(earlier)


def test_thresholds_are_fitted(stages):
    stages(
        "mask train-diarizer decode report",
        corpus=MINI,
        extends="laptop",
        asr=TINY,
        diarizer={"pad": 0.3, "train": {}},
    )
    fitted = json.loads((trained(stages.work) / "model" / "thresholds.json").read_text())
    assert fitted["pad"] == 0.3
    assert (fitted["offset"], fitted["onset"]) != (0.2, 0.5)
    assert scores(stages.exp)["confusion"] < 5


def test_batches_hold_every_example_and_little_padding():
    lengths = (torch.rand(5000, generator=torch.Generator().manual_seed(0)) * 15 + 0.5).tolist()
    first, second = ([i for i, _ in Order(lengths, 16, 0, lambda e=e: e)] for e in (0, 1))
    assert first != second
    assert set(first) == set(range(5000))
    batches = torch.tensor(lengths)[first].view(-1, 16)
    assert batches.mean() / batches.amax(1).mean() > 0.9


@pytest.mark.parametrize(
    "name", ["d1", "d2", "d3", "d4", "s1", "s2", "s3", "s4", "s5", "s6", "cpu", "moss", "segmenter"]
)
def test_the_configs_are_valid(hintt, tmp_path, name):
    config = MINI.parents[1] / "mlcslm2" / "conf" / f"{name}.yaml"
    assert hintt("check", "--config", config, "--work-dir", tmp_path, "--stages", 1, 2) == ("", "")


def test_a_typo_for_a_late_stage_stops_the_first(tmp_path):
    for option, named in ("asr.train.epocs=2", "epocs"), ("gec.peice=9", "peice"):
        assert named in recipe("mini", "--work-dir", tmp_path, "--set", option, status=2).err
    late = "--llm", f"transformers:{tmp_path / 'nowhere'}"
    assert "nowhere" in recipe("mini", "--work-dir", tmp_path, *late, status=2).err
    assert not list(tmp_path.iterdir())
