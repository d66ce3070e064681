import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.recorder import harness
from tests.recorder.builds import BUILDS, SANITIZER_OPTIONS, launcher


def pytest_addoption(parser):
    parser.addoption(
        "--build", choices=BUILDS, help="run the tests with that build of the recorder"
    )


@pytest.fixture(autouse=True)
def build(request, monkeypatch, tmp_path_factory):
    """A sanitizer's report fails the test, even if it comes from a child that nobody watches."""
    chosen = BUILDS.get(getattr(request, "param", request.config.getoption("--build", None)))
    if not chosen:
        yield
        return
    for part, reason in chosen.cannot.items():
        if part in request.node.name:
            pytest.skip(reason)
    monkeypatch.setattr(harness, "build", chosen)
    if chosen.runtime:
        monkeypatch.setattr(sys, "executable", str(launcher(chosen, sys.executable)))
    reports = tmp_path_factory.mktemp("reports")
    for variable, own in SANITIZER_OPTIONS.items():
        monkeypatch.setenv(variable, f"log_path={reports}/report:{own}")
    yield
    assert not (found := "".join(path.read_text() for path in reports.iterdir())), found


class OpenCL(NamedTuple):
    loader: str | Path
    linking: tuple[str | Path, ...]


@pytest.fixture(params=["system", "pyopencl"])
def opencl(request):
    """Two builds of PoCL, each behind a different loader."""
    if request.param == "system":
        return OpenCL("libOpenCL.so.1", ("-lOpenCL",))
    folder = Path(find_spec("pyopencl").origin).parent / ".libs"
    (loader,) = folder.glob("libOpenCL-*")
    return OpenCL(loader, (loader, f"-Wl,-rpath,{folder}"))
