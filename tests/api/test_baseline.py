import numpy as np
import pytest

from tests.api.support import client, command, one_line
from tests.support.agent import running_agent, show, warpwatch
from tests.support.producer import produce, producer
from tests.support.services import wait_for
from warpwatch.client import ApiError
from warpwatch.profile import file
from warpwatch.profile.keys import Device, Key, Kind
from warpwatch.profile.profile import Profile

QUICK = ("--warm-up", "0", "--judge-over", "2")


def made_up(model, shapes=1, device="0"):
    profile, random = Profile(), np.random.default_rng(0)
    keys = [
        Key(Kind.KERNEL, f"k{n % 50}", Device(device, model), ("step",), (n, 1, 1, 1, 1, 1, 0))
        for n in range(shapes)
    ]
    rows = np.repeat([*map(profile.row, [*keys, Key(Kind.PHASE, model, phase=(model,))])], 40)
    profile.add(rows, random.integers(0, 10**11, len(rows)), random.integers(1, 10**7, len(rows)))
    return profile


def test_a_promoted_baseline_catches_the_next_release(tmp_path):
    with running_agent(tmp_path, *QUICK, "--learn", "off") as agent, client(agent) as api:
        assert command(agent, "baseline", "show").stdout == "No baseline\n"
        with producer(agent.directory) as job:
            for _ in range(30):
                job.do("kernels gemm 50 2 10000 1")
                api.status()
            command(agent, "baseline", "promote", "-o", tmp_path / "good")
            said = command(agent, "baseline", "set", tmp_path / "good/model-t.wwp").stdout
            assert api.status().baseline.id in said
            assert agent.metrics().by("baseline_info", "source") == {"api": 1}

            def slower():
                job.do("kernels gemm 200 2 15000 1")
                return [each for each in api.comparison().judgements if each.verdict == "slower"]

            (found,) = wait_for(slower, 60)
        assert (found.name, found.ratio) == ("gemm", pytest.approx(1.5))
        assert "Baseline " + api.status().baseline.id in command(agent, "baseline", "show").stdout
        command(agent, "baseline", "show", "-o", tmp_path / "back.wwp")
        assert show(tmp_path / "back.wwp")["launches"] == 1500
        assert command(agent, "baseline", "reset").stdout == "No baseline\n"
        assert not api.comparison().judgements
        assert "has no baseline" in one_line(
            command(agent, "baseline", "show", "-o", tmp_path / "none.wwp", status=2)
        )


def test_a_reset_learns_again(tmp_path):
    flags = (*QUICK, "--learn-for", "1", "--state-dir", tmp_path / "state")
    with running_agent(tmp_path, *flags) as agent, client(agent) as api:

        def learnt(name):
            produce(agent.directory, f"kernels {name} 50 1 10000 1")
            return api.status().baseline.source == "learnt"

        wait_for(lambda: learnt("old"), 60)
        api.profile()
        assert api.reset_baseline() is None
        assert api.status().learning
        assert not list((tmp_path / "state").iterdir())
        wait_for(lambda: learnt("new"), 60)
        assert {key.name for key in api.baseline().keys} == {"new"}


def test_a_reset_goes_back_to_the_file_and_a_bad_baseline_changes_nothing(tmp_path):
    file.save(made_up("A"), tmp_path / "a.wwp")
    with running_agent(tmp_path, "--baseline", tmp_path / "a.wwp") as agent, client(agent) as api:
        first = api.status().baseline
        assert api.set_baseline(made_up("B")).id != first.id
        assert api.reset_baseline().id == first.id
        with pytest.raises(ApiError, match="no kernels or phases"):
            api.set_baseline(Profile())
        huge = made_up("C")
        rows = np.array([huge.row(Key(Kind.KERNEL, str(n) * 2**16)) for n in range(100, 300)])
        huge.add(rows, rows, rows)
        with pytest.raises(ApiError, match="over the limit of 8 MiB, or 32 MiB unpacked"):
            api.set_baseline(huge)
        assert (api.status().baseline.id, first.source) == (first.id, "file")


def test_each_model_gets_a_baseline_that_fits_a_config_map(tmp_path):
    pods = made_up("NVIDIA H100 80GB", 12_000), made_up("L4", 3, "a"), made_up("L4", 3, "b")
    for number, pod in enumerate(pods):
        file.save(pod, tmp_path / f"{number}.wwp")
    assert (tmp_path / "0.wwp").stat().st_size > 2**20
    warpwatch("baseline", "promote", "-o", tmp_path / "good", *tmp_path.glob("*.wwp"))
    large, small = tmp_path / "good/nvidia-h100-80gb.wwp", show(tmp_path / "good/l4.wwp")
    assert 2**18 < large.stat().st_size < 2**20
    assert file.load(large).nanoseconds().sum() == pods[0].nanoseconds().sum()
    assert (small["launches"], [each["name"] for each in small["phases"]]) == (240, ["L4"])
    assert {each["shape_count"] for each in small["kernels"]} == {1}
