"""Sound inputs to start from, and words to put into them."""

import gzip
import json
import sqlite3
from contextlib import closing

from google.protobuf import text_format

from tests.fuzz.soundness import stored
from tests.importers.files import SAMPLES, annotation, event, kernel, kineto, launch
from tests.importers.test_nsys_sqlite import EXPORT
from tests.importers.test_rocprof import process
from tests.names.test_names import EXAMPLES
from tests.profile.events import KEYS, aggregate
from tests.profile.test_ranges import NAMES
from warpwatch.importers import load
from warpwatch.profile.messages import to_message

NUMBERS = [
    *(b"0", b"-1", b"0.5", b"1e18", b"1e99", b"1e999", b"9" * 25, b"null", b'"nan"', b"[]"),
    *(b"%d" % (sign * 2**bits - 1) for bits in (24, 32, 53, 61, 62, 63, 64) for sign in (1, -1)),
]
WORDS = [
    *NUMBERS,
    *(bytes([byte]) for byte in b'"[]{}(),;:=.- \n\r\t\0\1\2\3\4\x7f\xff'),
    *(b"0x", b"00", b"deadbeef", b"abcdefab-e89b-12d3-a456-426614174000", b"w" * 120),
    *(b"\\ud800", "é٣²".encode(), b"nan", b"true", b"\xff" * 8, b"\xff" * 6 + b"\x1f\0"),
]


def samples(pattern):
    return [path.read_bytes() for path in sorted(SAMPLES.glob(pattern))]


def range_names():
    nested = "step 7 batch=8\nlayer3 dim0=4 shape=[2, 3]\nreq 0x7f00aa12 seq=16777217"
    return [name.encode() for name in (*NAMES, nested)]


def kernel_names():
    mangled = ("_Z1kIZ1fvEUliE0_EvT_", "_Z1fIJiiEEvDTspcl1gT_EE", "_ZN1a1bILi4ENS_1cIfEEEEvPKS2_")
    return [name.encode() for name in (*EXAMPLES, *mangled * 5)]


def _profiles():
    made_up = aggregate([(key, n * 10**6, 1000 * n, 1) for n, key in enumerate(KEYS * 2)])
    made_up.note("sm_clock_mhz", "1400")
    made_up.note("resolution_ns", "1000")
    return map(to_message, (made_up, stored(), load(SAMPLES / "run")))


def profile_messages():
    return [message.SerializeToString(deterministic=True) for message in _profiles()]


def profile_texts():
    options = {"as_one_line": True, "use_short_repeated_primitives": True}
    return [text_format.MessageToString(message, **options).encode() for message in _profiles()]


def _json(*documents):
    return [json.dumps(document).encode() for document in documents]


def kineto_traces():
    events = [
        annotation("step n=2", 0, 20.5),
        annotation("inner", 0.5, 9),
        event("cpu_op", "aten::mm", 0, 8, **{"Input Dims": [[32, 64], [[64], [2]]]}),
        launch(1, 1, name="hipExtModuleLaunchKernel", grid=[512, 1, 1], block=[64, 1, 1]),
        launch(12, 2, tid=2),
        kernel("k", 3, correlation=1, device=0, grid=[2, 1, 1], block=[32, 1, 1]),
        event("gpu_memcpy", "Memcpy HtoD", 14, 2, bytes=4096, correlation=2),
    ]
    header = {
        "deviceProperties": [{"id": 0, "name": "A100"}],
        "distributedInfo": {"rank": 1, "world_size": 2},
        "baseTimeNanoseconds": 1700000000000000000,
        "cupti_version": 22,
    }
    whole, bare = _json(kineto(*events, **header), events)
    return [whole, whole, bare, gzip.compress(whole, mtime=0), bare.decode().encode("utf-16")]


def timelines():
    where = {"phase": ["step"], "dimensions": {"n": 2}, "device": "0", "model": "T4", "rank": "1"}
    events = [
        event("kernel", "k", 1.5, 2, grid=[2, 1, 1], block=[32, 1, 1], coarse=False, **where),
        event("gpu_memcpy", "fill", 4, 1, bytes=64, **where),
        event("user_annotation", "step", 0, 9, **where),
    ]
    rest = {"dropped": {"limit": 2}, "environment": {"program": ["a"]}}
    return _json({"warpwatchTimeline": 1, "baseTimeNanoseconds": 7, "traceEvents": events, **rest})


def rocprof_traces():
    return _json({"rocprofiler-sdk-tool": [process()]})


def nsys_reports():
    reports = samples("run_*.csv")
    ranges = b"Total Time (ms);Instances;Min;Max;Range\n1.250,5;2;0,5;1250;:step n=2\n"
    return [*reports, ranges, b"\n".join([*reports, ranges])]


def _export():
    database = sqlite3.connect(":memory:")
    database.executescript(f"""PRAGMA page_size = 512; {EXPORT}
        CREATE TABLE TARGET_INFO_SESSION_START_TIME AS SELECT 1700000000000000000 AS utcEpochNs;
        CREATE TABLE META_DATA_EXPORT AS SELECT 'EXPORT_PRODUCT_VERSION' AS name, '1' AS value;""")
    return closing(database)


def sqlite_files():
    with _export() as database:
        return [database.serialize()]


def sqlite_cells():
    with _export() as database:
        tables = {}
        for (table,) in database.execute("SELECT name FROM sqlite_master").fetchall():
            rows = database.execute(f"SELECT * FROM {table}")
            tables[table] = [",".join(column[0] for column in rows.description), *rows]
    return _json(tables)
