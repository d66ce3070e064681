import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from warpwatch.profile.arrays import common
from warpwatch.profile.keys import Device, Key, Kind
from warpwatch.profile.profile import Profile

EPOCH = 1_700_000_000 * 10**9
GPU = Device("GPU-1", "H100", "3")
KEYS = [
    Key(Kind.KERNEL, "gemm", GPU, ("step", "forward"), (8, 2, 1, 128, 1, 1, 512), (("batch", 32),)),
    Key(Kind.KERNEL, 'odd "name"\n\\xff', GPU),
    Key(Kind.KERNEL, "gemm", GPU, coarse=True),
    Key(Kind.COPY, "host_to_device", GPU, (), (2**40,)),
    Key(Kind.PHASE, "step", phase=("step",)),
]

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
events = st.lists(
    st.tuples(
        st.sampled_from(KEYS),
        st.integers(0, 10**7) | st.integers(0, 10**13),
        st.integers(0, 2000) | st.integers(0, 10**12),
        st.integers(1, 50),
    ),
    max_size=30,
)


def aggregate(listed, batch=None):
    """Each event is (key, start, duration, weight)."""
    profile, batch = Profile(), batch or len(listed) or 1
    for first in range(0, len(listed), batch):
        keys, starts, durations, weights = zip(*listed[first : first + batch], strict=True)
        rows = np.array([profile.row(key) for key in keys])
        counts = common(np.array(weights)) or np.array(weights)
        profile.add(rows, np.array(starts) + EPOCH, np.array(durations), counts)
    return profile
