import gzip
import json
import os
import random
import struct
import subprocess

import pytest

from tests.importers.files import kernel, kineto, sample, write
from tests.importers.test_nsys_sqlite import EXPORT, database
from tests.limits.capped import capped, refusal

JSON, KOKKOS = b'{"traceEvents": [', sample("kokkos.log").encode()
CSV, SQLITE = sample("run_cuda_gpu_kern_sum.csv").encode(), b"SQLite format 3\0"


@pytest.mark.parametrize(
    ("start", "filling"),
    [(b"", b"hello\n"), (JSON, b" "), (JSON, b"{},"), (KOKKOS, b"-" * 70 + b"\n"), (SQLITE, b"\0")],
    ids=["text", "spaces", "events", "log", "sqlite"],
)
def test_a_gzip_bomb_is_refused(tmp_path, start, filling):
    member = gzip.compress(filling * (2**24 // len(filling)))
    bomb = write(tmp_path, gzip.compress(start) + member * 256)
    assert "over the limit of 200 times its size" in refusal("show", bomb)


SPARSE = {
    "over the limit of 64 GiB": (JSON, 65),
    "JSON value over the limit of 16 MiB": (JSON + b'{"name": "', 60),
    "line over the limit of 16 MiB": (KOKKOS, 60),
    "has a line over the limit": (b"the output of some other program\n" * 9, 60),
    "in no format": (b"", 60),
}


@pytest.mark.parametrize("cause", SPARSE)
def test_a_huge_file_is_refused_without_being_read(tmp_path, cause):
    start, gib = SPARSE[cause]
    os.truncate(write(tmp_path, start), gib << 30)
    assert cause in refusal("show", tmp_path / "trace")


PAST = {
    "nested over the limit of 64": lambda: JSON + b"[" * 2**24,
    "header over the limit of 10,000": lambda: JSON + b"]" + b', "a": 1' * 20_000,
    "name over the limit of 65,536": lambda: kineto(kernel("k" * 65_537, 1)),
    "row over the limit of 65,536": lambda: CSV + b"1," * 2**22,
    "table over the limit of 200,000": lambda: b"Total Time,Instances,Name\n" + b"1,1,k\n" * 2**22,
    "line 1 is not one whole pass": lambda: '{"a": ' * 2**20 + sample("phases.jsonl"),
    "more than a profile holds": lambda: kineto(*[kernel("k", 0, 9e12)] * 1100),
}


@pytest.mark.parametrize("cause", PAST)
def test_content_past_a_limit_is_refused(tmp_path, cause):
    assert cause in refusal("show", write(tmp_path, PAST[cause]()))


def test_names_at_the_limit_are_read(tmp_path):
    name = "void f<" + "a<" * 32_764 + "b"
    shown = json.loads(capped("show", "--json", write(tmp_path, kineto(kernel(name, 1)))).stdout)
    assert [(each["name"], each["short_name"]) for each in shown["kernels"]] == [(name, "f")]


def test_long_names_are_compared_in_good_time(tmp_path):
    def trace(side):
        pieces = ("1", " ", "[clone ", "_INTERNAL_00000000_")
        names = [f"{side}{n}{p * (65_000 // len(p))}" for p in pieces for n in range(5)]
        return write(tmp_path, kineto(*(kernel(name, 1) for name in names)), side)

    seconds = json.loads(capped("diff", "--json", trace("x"), trace("y")).stdout)["seconds"]
    assert (seconds["new"], seconds["gone"]) == pytest.approx((100e-6, -100e-6))


def test_a_trace_within_the_limits_that_exhausts_memory_says_so(tmp_path):
    draw = random.Random(0)
    with gzip.open(tmp_path / "trace", "wb", compresslevel=1) as file:
        file.write(JSON)
        for _ in range(4000):
            # One wide character makes Python store four bytes for each.
            name = "\N{ROCKET}" + draw.randbytes(400).hex() + "k" * 60_000
            file.write(json.dumps(kernel(name, 1)).encode() + b",")
    assert "trace needs more memory" in refusal("show", tmp_path / "trace")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("cat /dev/zero", "in no format"),
        ("yes | tr -d '\\n'", "line over the limit"),
        ("printf '{\"traceEvents\": '; yes [", "nested over the limit"),
        ("yes | gzip", "200 times its size"),
    ],
)
def test_an_endless_pipe_is_refused(script, cause):
    with subprocess.Popen(script, shell=True, stdout=subprocess.PIPE) as writer:
        assert cause in refusal("show", "/dev/stdin", stdin=writer.stdout)


@pytest.mark.parametrize("device", ["/dev/zero", "/dev/urandom", "/dev/null"])
def test_a_device_is_refused(device):
    assert refusal("show", device).endswith(f"{device} is a device, not a file")


def test_a_directorys_fifos_and_devices_are_not_opened(tmp_path):
    os.mkfifo(tmp_path / "run_nvtx_sum.csv")
    (tmp_path / "zero.json").symlink_to("/dev/zero")
    write(tmp_path, CSV, "run_cuda_gpu_kern_sum.csv")
    assert json.loads(capped("show", "--json", tmp_path).stdout)["launches"] == 1653


ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"


@pytest.mark.parametrize(
    "script",
    [
        f"CREATE VIEW CUPTI_ACTIVITY_KIND_MEMSET(start) AS {ENDLESS};",
        f"""CREATE VIEW v(start) AS {ENDLESS}; CREATE VIRTUAL TABLE CUPTI_ACTIVITY_KIND_MEMSET
            USING fts5(start, content=v, content_rowid=start);""",
        "ALTER TABLE CUPTI_ACTIVITY_KIND_KERNEL ADD staticSharedMemory AS (zeroblob(9e8));",
    ],
    ids=["view", "virtual table", "generated column"],
)
def test_sql_in_a_database_is_not_run(tmp_path, script):
    shown = capped("show", "--json", database(tmp_path / "a", EXPORT + script)).stdout
    assert json.loads(shown)["launches"] == 2


def test_a_table_whose_pages_repeat_each_other_is_refused(tmp_path):
    script = """PRAGMA page_size = 512;
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS SELECT 1 AS start;
        CREATE TABLE spare AS SELECT zeroblob(8000);"""
    content = bytearray(database(tmp_path / "a", script).read_bytes())
    content[11 * 512 : 12 * 512] = content[512:1024]
    for page in range(2, 12):
        # An inner page whose 51 children are all the next page.
        head = struct.pack(">BHHHBI50H", 5, 0, 50, 262, 0, page + 1, *range(262, 512, 5))
        content[(page - 1) * 512 : page * 512] = head.ljust(262, b"\0") + (head[8:12] + b"\1") * 50
    assert "more rows than it has room for" in refusal("show", write(tmp_path, bytes(content)))


def test_strings_with_no_index_are_looked_up_in_good_time(tmp_path):
    script = f"""
        CREATE TABLE StringIds AS SELECT i AS id, 'k' || (i % 2) AS value
            FROM ({ENDLESS} LIMIT 50000);
        CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS
            SELECT 0 AS start, 5 AS end, id AS demangledName FROM StringIds;
        INSERT INTO StringIds VALUES (1, 'k1');"""
    shown = json.loads(capped("show", "--json", database(tmp_path / "a", script)).stdout)
    assert {each["name"]: each["launches"] for each in shown["kernels"]} == dict.fromkeys(
        ("k0", "k1"), 25_000
    )
