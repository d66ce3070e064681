import sqlite3
from contextlib import closing

import numpy as np
import pytest

from tests.importers.files import rows, totals
from tests.importers.replay import kernel_events
from tests.support.agent import show, warpwatch
from tests.support.traces import trace, truth
from warpwatch.importers import load

FILES = [
    *("cpu-only", "ddp-v100-ns", "qwen-h100", "qwen-mi300", "recsys-a100", "rocprofv3-training"),
    *("resnet50-v100-run1", "resnet50-v100-run2", "sglang-decode-mi300", "vllm-b200-eager"),
    "vllm-decode-graph",
]
FILES = [f"{name}.json.gz" for name in FILES] + ["nsys-2gpu-a.sqlite", "nsys-2gpu-b.sqlite"]


def test_every_trace_is_listed():
    assert sorted(FILES) == sorted(truth())


@pytest.mark.parametrize("name", FILES)
def test_show_matches_the_truth(name):
    shown, expected = show(trace(name)), truth()[name]
    assert shown["launches"] == expected["launches"]
    assert round(shown["seconds"] * 1e9) == expected["nanoseconds"]
    assert len(shown["kernels"]) == expected["kernels"]
    assert expected["top"] == [
        {"name": k["name"], "launches": k["launches"], "nanoseconds": round(k["seconds"] * 1e9)}
        for k in shown["kernels"][:3]
    ]


def test_a_trace_without_gpu_work_says_so():
    assert "No kernel launches" in warpwatch("show", trace("cpu-only.json.gz")).stdout


def test_a_replayed_graph_gets_its_phase_and_dimensions():
    kernels = rows(load(trace("sglang-decode-mi300.json.gz")))
    in_step = [key for key in kernels if key.phase == ("execute", "step[DECODE]")]
    assert sum(kernels[key][0] for key in in_step) > 500
    assert {dict(key.dimensions)["bs"] for key in in_step} == {32}


def test_kernel_events_add_up_to_the_profile():
    path = trace("resnet50-v100-run1.json.gz")
    events, profile = kernel_events(path), load(path)
    assert {key for key, _, _ in events} == set(rows(profile))
    assert sum(ns for _, _, ns in events) == sum(ns for _, ns in totals(profile).values())
    assert sum(ns == 0 for _, _, ns in events) == 636
    assert {key.phase[0] for key, _, _ in events} == {"ProfilerStep"}


def test_nsys_kernels_have_a_phase_where_sql_finds_a_range_around_the_launch():
    path = trace("nsys-2gpu-a.sqlite")
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        ranges = database.execute("SELECT globalTid >> 24, start, end FROM NVTX_EVENTS").fetchall()
        launches = database.execute(
            "SELECT r.globalTid >> 24, r.start FROM CUPTI_ACTIVITY_KIND_KERNEL k "
            "JOIN CUPTI_ACTIVITY_KIND_RUNTIME r ON r.correlationId = k.correlationId "
            "AND r.globalTid >> 24 = k.globalPid >> 24"
        ).fetchall()
    owners, starts, ends = np.array(ranges).T
    inside = sum(((owners == o) & (starts <= t) & (t < ends)).any() for o, t in launches)
    assert inside > 0
    assert sum(n for key, (n, _) in rows(load(path)).items() if key.phase) == inside
