"""`python -m tests.stored.write` adds this release's profile and segment. It replaces none."""

import gzip
import subprocess
import tempfile
from pathlib import Path

from tests.support.agent import WARPWATCH
from tests.support.producer import program
from warpwatch import __version__
from warpwatch.capture import layout
from warpwatch.capture.directory import Directory

STORED = Path(__file__).parent
GEMM = "_Z4gemmIfLi128EEvPT_"


def work(steps, gemm_ns=20_000):
    """Commands for tests/support/producer.c."""
    for step in range(steps):
        batch = 8 << step % 2
        yield from (f"push step~{step}~batch={batch}", f"copy 1 {4096 * batch} 3000")
        yield from ("push forward~seq=2048", f"kernels {GEMM} 10 2 {gemm_ns} 1", "pop")
        yield from ("kernels résidu 1 1 5000 4", "pop")


def _run(command, steps, **variables):
    lines = "".join(f"{line}\n" for line in ("unpaced", *work(steps), "count 7 3"))
    variables |= {"RANK": "1", "NCCL_ALGO": "Ring"}
    subprocess.run(command, input=lines.encode(), env=variables, capture_output=True, check=True)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        profile = Path(scratch, "profile.wwp")
        _run([*WARPWATCH, "run", "-o", profile, "--", program()], 2000)
        directory = Directory(Path(scratch, "segments"), 3 << 20, layout.Control())
        _run([program()], 10, WARPWATCH_DIR=directory.path)
        (segment,) = directory.path.glob("*.wws")
        packed = gzip.compress(segment.read_bytes(), mtime=0)
        for suffix, content in (("wwp", profile.read_bytes()), ("wws.gz", packed)):
            with (STORED / f"{__version__}.{suffix}").open("xb") as file:
                file.write(content)


if __name__ == "__main__":
    main()
