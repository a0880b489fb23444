"""Shards, Slurm, interruptions and full disks."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hintt.recipe.jobs import balanced
from tests import slurm
from tests.helpers import MINI, TINY, trained

SYSTEM = {"extends": "laptop", "asr": TINY}


@given(st.lists(st.integers(0, 100), max_size=30), st.integers(1, 8))
def test_shards_are_balanced_and_hold_everything_once(durations, count):
    shards = balanced(durations, float, count)
    assert sorted(x for shard in shards for x in shard) == sorted(durations)
    assert all(shards)
    loads = list(map(sum, shards)) or [0]
    assert max(loads) - min(loads) <= max(durations, default=0)


def results(stages):
    return [(stages.exp / "dev" / name).read_bytes() for name in ("hyp.json", "corrected.json")]


def afresh(stages):
    for name in "dump", "exp":
        shutil.rmtree(stages.work / name)


def test_more_jobs_than_recordings_change_nothing(stages, chat):
    stages("mask decode correct", corpus=MINI, **SYSTEM, llm=chat.llm)
    alone = results(stages)
    afresh(stages)
    stages("mask decode correct", "--nj", 4)
    assert results(stages) == alone
    assert len(list(stages.work.glob("dump/logs/*/*.err"))) == 4
    assert len(list(stages.exp.glob("dev/logs/*/*.err"))) == 2 + 2
    (stages.exp / "dev" / "hyp.json").unlink()
    assert "jobs started" not in stages("decode correct", "--nj", 8).err
    assert results(stages) == alone


def start(stages, *options):
    config = stages.work.with_name("system.yaml")
    command = [
        sys.executable,
        "-m",
        "hintt",
        "decode",
        "--config",
        config,
        "--work-dir",
        stages.work,
    ]
    return subprocess.Popen(
        [*command, *options], stderr=subprocess.PIPE, text=True, process_group=0
    )


def processes(stages, naming=b""):
    """Those that have the work folder among their arguments."""
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if bytes(stages.work) in (line := path.read_bytes()) and naming in line:
                yield int(path.parent.name)


def test_an_interruption_stops_the_jobs(stages):
    stages("mask", corpus=MINI, **SYSTEM)
    process = start(stages, "--nj", "2")
    assert any("jobs started" in line for line in process.stderr)
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    process.stderr.close()
    time.sleep(2)
    assert not list(processes(stages))
    assert not list(stages.exp.glob("dev/hyp.json"))


def test_two_runs_in_one_folder_do_the_work_once(stages):
    stages("mask", corpus=MINI, **SYSTEM)
    both = [start(stages, "--locales", "en-US") for _ in range(2)]
    logs = [process.communicate()[1] for process in both]
    assert [process.returncode for process in both] == [0, 0]
    assert sorted("up to date" in log for log in logs) == [False, True]


def test_a_disk_that_takes_no_more_is_named_and_leaves_nothing_half_written(stages):
    stages("", corpus=MINI, **SYSTEM)
    command = [
        sys.executable,
        "-m",
        "hintt",
        "mask",
        "--config",
        "laptop",
        "--work-dir",
        stages.work,
    ]
    done = subprocess.run(
        command,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "free space" in done.stderr
    assert not list(stages.work.glob("dump/*/*/audio/*"))
    stages("mask")


@pytest.mark.slurm
def test_slurm(stages, chat, tmp_path_factory, monkeypatch):
    stages("mask decode correct", corpus=MINI, **SYSTEM, llm=chat.llm)
    alone = results(stages)
    afresh(stages)
    (settings := stages.work / "slurm.yaml").write_text(
        "{memory: 2G, minutes: 9, cpus: 2, partition: tests}"
    )
    options = "--slurm", settings, "--ngpu", 0, "--nj", 2
    with slurm.cluster(tmp_path_factory.mktemp("s")) as environment:
        monkeypatch.setenv(*environment.popitem())
        stages("mask decode correct", *options)
        assert results(stages) == alone

        train = {"scratch": {"wavlm_src": "wavlm_mini", "num_layer": 1}, "chunk": 2, "epochs": 1}
        stages(
            "train-diarizer",
            *options,
            **SYSTEM,
            diarizer={"plugin": "diarizen", "model": None, "train": train},
        )
        assert (trained(stages.work) / "model" / "config.toml").is_file()

        def decoding():
            """Stage 5, once its job is at work."""
            stages("", **SYSTEM)
            shutil.rmtree(stages.work / "exp")
            process = start(stages, "--slurm", settings, "--ngpu", "0")
            while not any("decoding" in x.read_text() for x in stages.exp.glob("dev/logs/*/*.err")):
                assert process.poll() is None
                time.sleep(0.1)
            job = subprocess.check_output(
                ["squeue", "-h", "-t", "R", "-o", "%i"], text=True
            ).strip()
            return process, job

        process, _ = decoding()
        for number in list(processes(stages, b"submitit")):
            os.kill(number, signal.SIGKILL)
        assert "a job was killed" in process.communicate()[1]
        process, job = decoding()
        subprocess.run(["scancel", "--signal=USR2", job], check=True)  # As before the time limit.
        while "Restarts=1" not in subprocess.check_output(
            ["scontrol", "show", "job", job], text=True
        ):
            assert process.poll() is None
            time.sleep(0.2)
        while process.poll() is None:  # Slurm would hold it back for two minutes.
            subprocess.run(
                ["scontrol", "update", f"job={job}", "StartTime=now"], capture_output=True
            )
            time.sleep(1)
        assert process.returncode == 0, process.communicate()[1]
        assert (stages.exp / "dev" / "hyp.json").read_bytes() == alone[0]
