"""C programs for tests, compiled against the real NVTX and OpenCL headers."""

import hashlib
import os
import shlex
import subprocess
import tempfile
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

RECORDER = Path(__file__).resolve().parents[2] / "recorder"
FLAGS = ("-std=gnu11", "-O1", "-g", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-pthread")


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    scratch = tempfile.TemporaryDirectory(prefix="warpwatch-programs-")
    os.chmod(scratch.name, 0o755)  # Some programs are run as another user.
    return scratch


def scratch(name: str) -> Path:
    """A folder that lasts for the test run."""
    folder = Path(_scratch().name, name)
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    return folder


def nvtx_headers() -> Path:
    return Path(str(distribution("nvidia-nvtx-cu12").locate_file("nvidia/nvtx/include")))


@cache
def compile_program(source: Path, *flags: str | Path, compiler: str = "") -> Path:
    """Compiles once per test run. The program is named after its source, less the suffix.

    It can include <nvtx3/nvToolsExt.h>, <CL/cl.h> and the recorder's own headers, such as
    "core/format.h". `flags` follow the source, so they can name libraries and more sources.
    """
    key = hashlib.sha256(repr((source, flags, compiler)).encode()).hexdigest()[:12]
    program = scratch(key) / source.stem
    command: list[str | Path] = [
        *shlex.split(compiler or os.environ.get("CC", "cc")),
        *FLAGS,
        "-DCL_TARGET_OPENCL_VERSION=300",
        *("-isystem", nvtx_headers(), "-iquote", RECORDER),
        *(source, *flags, "-ldl", "-o", program),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, f"{source.name} did not compile:\n{done.stderr}"
    program.chmod(0o755)
    return program
