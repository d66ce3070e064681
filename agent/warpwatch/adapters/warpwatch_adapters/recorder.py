"""The recorder's entry points. They do nothing until `load` has found it."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Optional

    Namer = Optional[Callable[[dict[str, Any]], Optional[bytes]]]

_HOOKS = (
    "LD_PRELOAD",
    "NVTX_INJECTION64_PATH",
    "CUDA_INJECTION64_PATH",
    "OPENCL_LAYERS",
    "KOKKOS_TOOLS_LIBS",
)


def _nothing(*_: object) -> int:
    return 0


begin: Callable[[bytes], int] = _nothing
# As `begin`, for a pass: a phase in which a module's call is no forward pass of its own.
enter: Callable[[bytes], int] = _nothing
end: Callable[[int], object] = _nothing
is_busy: Callable[[], int] = _nothing
states: Callable[[bytes, bool], object] = _nothing

# Those of recorder/python/torch.c, which exist only after `load`.
call_module: Callable[..., Any]
call_part_of: Callable[[object], Callable[..., Any]]
wrap_backward: Callable[[Callable[..., Any]], Callable[..., Any]]
prepare_torch: Callable[[dict[str, object]], None]
stop_torch: Callable[[], None]
expect_steps: Callable[[], None]
name_forwards: Callable[[Namer], Namer]


def _path() -> str:
    """The copy that the process has loaded comes first: a second one would have its own phases."""
    for variable in _HOOKS:
        value = os.environ.get(variable, "")
        for path in (value.replace(" ", ":") if variable == "LD_PRELOAD" else value).split(":"):
            if "libwarpwatch" in os.path.basename(path):
                return path
    return os.path.join(os.path.dirname(__file__), os.pardir, os.pardir, "libwarpwatch.so")


def load() -> bool:
    """A recorder of another release may give `states` alone, which is enough to say so."""
    global states
    if begin is _nothing:
        try:
            from ctypes import PYFUNCTYPE, PyDLL, c_bool, c_char_p, py_object

            library = PyDLL(_path())
            states = PYFUNCTYPE(None, c_char_p, c_bool)(("warpwatch_adapter_states", library))
            bind = PYFUNCTYPE(c_bool, py_object, py_object)(("warpwatch_adapter_bind2", library))
            bind(sys.modules[__name__], None)
        except Exception:
            return False
    return begin is not _nothing
