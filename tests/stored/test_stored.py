"""Files that past releases wrote. Neither they nor the values expected of them may change."""

import gzip
import json

import pytest

from tests.stored.write import STORED, work
from tests.support.agent import record, running_agent, show, warpwatch
from tests.support.producer import produce, program
from tests.support.services import wait_for

PROFILE, SEGMENT = STORED / "0.1.0.wwp", STORED / "0.1.0.wws.gz"
GEMM, GEMM_ID = "void gemm<float, 128>(float*)", "dfc3a6b27e4e"


def shapes(summary, kind, *fields):
    return {
        (group.get("path") or group.get("name") or group["direction"], shape["shape"]): tuple(
            shape[field] for field in fields
        )
        for group in summary[kind]
        for shape in group["shapes"]
    }


def check_work(summary, steps):
    half = steps // 2
    gemm = ("step/forward", "Model T", 5 * half, 5 * half, half / 10_000, 20e-6)
    sampled = ("step", "Model T", 4 * half, half, half / 50_000, 5e-6)
    fields = ("phase", "model", "launches", "samples", "seconds", "p99_seconds")
    assert shapes(summary, "kernels", *fields) == {
        **{
            (GEMM, f"batch={batch} seq=2048 grid={grid} block=128"): gemm
            for batch in (8, 16)
            for grid in (1, 2)
        },
        **{("résidu", f"batch={batch} grid=1 block=128"): sampled for batch in (8, 16)},
    }
    assert shapes(summary, "copies", "copies", "bytes", "mean_seconds") == {
        ("host_to_device", "batch=8 bytes=32768"): (half, half * 32768, 3e-6),
        ("host_to_device", "batch=16 bytes=65536"): (half, half * 65536, 3e-6),
    }
    assert (summary["kernels"][0]["id"], summary["dropped"]) == (GEMM_ID, {"failed": 3})
    facts = summary["environment"]
    assert (facts["NCCL_ALGO"], facts["program"]) == (["Ring"], ["producer"])


def test_show_prints_the_whole_profile():
    summary = show(PROFILE)
    check_work(summary, 2000)
    assert summary["wall_seconds"] == 0.124677732
    assert shapes(summary, "phases", "count", "seconds", "min_seconds", "max_seconds") == {
        ("step", "batch=8"): (1000, 0.065356653, 1.4848e-05, 0.00823955),
        ("step", "batch=16"): (1000, 0.052766023, 1.4588e-05, 0.005924885),
        ("step/forward", "batch=8 seq=2048"): (1000, 0.028025941, 6.973e-06, 0.007473185),
        ("step/forward", "batch=16 seq=2048"): (1000, 0.029855746, 6.833e-06, 0.005913735),
    }
    assert summary["phases"][0]["p50_seconds"] == pytest.approx(18.9492464e-6)
    assert "28,000 launches of 2 kernels took 440 ms" in warpwatch("show", PROFILE).stdout


def test_diff_matches_every_shape_of_the_profile_with_a_recording_of_today(tmp_path):
    assert "No regression" in warpwatch("diff", "--check", PROFILE, PROFILE).stdout
    record(tmp_path, program(), input="\n".join(work(2000, gemm_ns=30_000)))
    found = json.loads(warpwatch("diff", "--json", PROFILE, tmp_path / "recorded.wwp").stdout)
    nothing = dict.fromkeys(("volume", "mix", "new", "gone", "uncovered"), 0)
    assert found["seconds"] == pytest.approx(
        {"before": 0.44, "after": 0.64, "speed": 0.2, **nothing}, abs=1e-12
    )


def test_the_profile_serves_as_a_baseline(tmp_path):
    with running_agent(tmp_path, "--baseline", PROFILE, "--warm-up", 0, "--judge-over", 2) as agent:

        def judged():
            produce(agent.directory, *work(20, gemm_ns=30_000))
            metrics = agent.metrics()
            return metrics.total("kernel_verdict", kernel_id=GEMM_ID, verdict="slower") and metrics

        metrics = wait_for(judged, 120)
    observed, expected = (
        metrics.total(f"kernel_{which}_seconds_total", kernel_id=GEMM_ID)
        for which in ("observed", "expected")
    )
    assert observed / expected == pytest.approx(1.5)


def test_an_agent_reads_the_whole_segment(tmp_path):
    with running_agent(tmp_path, "-o", tmp_path / "read.wwp") as agent:
        (tmp_path / "stored").write_bytes(gzip.decompress(SEGMENT.read_bytes()))
        (tmp_path / "stored").rename(agent.directory / "1-1.wws")
        metrics = agent.metrics()
        assert metrics.by("kernel_launches_total", "kernel") == {"gemm": 100, "résidu": 40}
        assert metrics.by("kernel_launches_total", "rank") == {"1": 140}
        assert agent.stop() == 0
    summary = show(tmp_path / "read.wwp")
    check_work(summary, 10)
    assert shapes(summary, "phases", "count", "seconds") == {
        ("step", "batch=8"): (5, 0.000494926),
        ("step", "batch=16"): (5, 0.000149018),
        ("step/forward", "batch=8 seq=2048"): (5, 0.000179807),
        ("step/forward", "batch=16 seq=2048"): (5, 0.000069019),
    }
