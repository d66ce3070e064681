"""PyTorch: step, forward, loss, backward, optimizer and data.

The work is done in recorder/python/torch.c. The wrappers here are what torch.compile sees.
"""

from __future__ import annotations

import functools
from collections import UserDict
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from . import dynamo, recorder
from .adapter import Adapter, Unsupported, require, require_recorder
from .imports import when_imported

require_recorder()

Function = Callable[..., Any]


class _Portable:
    """cloudpickle copies an optimizer class from `__main__` whole, with our wrapper of its `step`.
    It saves a built-in method as an attribute of its owner, and this owner becomes one that loads
    where there is no Warpwatch."""

    def __reduce__(self) -> tuple[Any, ...]:
        plain = {"call_part": lambda function, args, kwargs, _: function(*args, **kwargs)}
        return SimpleNamespace, (), plain


_call_module, _call_part = recorder.call_module, recorder.call_part_of(_Portable())
_SHAPELESS = SimpleNamespace(shape=())


def install(adapter: Adapter) -> None:
    if not dynamo.prepared:
        raise Unsupported("it cannot be kept out of torch.compile, which takes a newer release")
    if object.__basicsize__ != 16:
        raise Unsupported("this Python is built without the GIL, or to trace references")
    module = torch.nn.Module
    call = require(module, "_wrapped_call_impl")
    names = getattr(getattr(call, "__code__", None), "co_names", ())
    if module.__call__ is not call or names != ("_compiled_call_impl", "_call_impl"):
        raise Unsupported("Module.__call__ has changed, or something else has replaced it")
    given = {
        "Loss": require(torch.nn.modules.loss, "_Loss"),
        "Tensor": torch.Tensor,
        "UserDict": UserDict,
        "examine": functools.partial(adapter.attempt, _examine),
        "getattribute": object.__getattribute__,
        "has_mode": require(torch._C, "_is_torch_function_mode_enabled"),
        "has_transform": require(require(torch._C, "_functorch"), "peek_interpreter_stack"),
        "int32": torch.int32,
        "int64": torch.int64,
        "is_filled": functools.partial(adapter.attempt, bool),
        "is_grad_enabled": torch.is_grad_enabled,
        "jit_trace": require(torch._C, "_get_tracing_state"),
    }

    def hooking(hook: Function) -> Function:
        """PyTorch passes each optimizer class's `step` through this when it makes the first one."""

        def hook_ours(step: Function) -> Any:
            recorder.expect_steps()
            return hook(adapter.attempt(_wrap, step, True) or step)

        return _in_place_of(hook, hook_ours)

    when_imported("torch._dynamo", _meet_dynamo)
    # backward and grad both end here. PyTorch can reset either name from the other.
    wrap_once = functools.cache(recorder.wrap_backward)
    for holder in ("torch.autograd", "torch.autograd.graph"):
        adapter.patch(holder, "_engine_run_backward", wrap_once)
    adapter.patch("torch.optim.optimizer", "Optimizer.profile_hook_step", hooking)
    loaders = "torch.utils.data.dataloader"
    adapter.patch(loaders, "_BaseDataLoaderIter.__next__", lambda fetch: _wrap(fetch, False))
    if adapter.on:
        adapter.stop = recorder.stop_torch
        recorder.prepare_torch(given)
        module.__call__ = module._wrapped_call_impl = _in_place_of(call, _module_wrapper)


def _in_place_of(original: Function, ours: Function) -> Function:
    dynamo.skip(ours)
    return functools.wraps(original)(ours)


def _module_wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
    """Takes the place of Module.__call__. A wrapper around it, or a global hook, would cost every
    layer of the model a frame, and torch.compile would see the hook."""
    return _call_module(self, args, kwargs)


def _wrap(function: Function, optimizes: bool) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return _call_part(function, args, kwargs, optimizes)

    return _in_place_of(function, wrapper)


def _meet_dynamo(_: object) -> None:
    def call_module(module: Any, args: Any, kwargs: Any) -> Any:
        if module._compiled_call_impl is not None:
            return module._compiled_call_impl(*args, **kwargs)
        return module._call_impl(*args, **kwargs)

    def call_part(function: Function, args: Any, kwargs: Any, optimizes: bool) -> Any:
        return function(*args, **kwargs)

    global _call_module, _call_part
    _call_module = dynamo.traced_as(_call_module, call_module)
    _call_part = dynamo.traced_as(_call_part, call_part)


def _examine(tensor: Any) -> SimpleNamespace | None:
    """For anything but a plain tensor. It gives None where the call is only being traced."""
    if torch.compiler.is_compiling():
        return None
    # A subclass or a mode would see these reads, and may count or refuse them.
    with torch._C.DisableTorchFunction():
        if tensor is None or tensor.is_nested:
            return _SHAPELESS
        return SimpleNamespace(shape=tensor.shape, dtype=tensor.dtype)
