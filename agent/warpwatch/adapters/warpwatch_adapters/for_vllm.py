"""vLLM: each step that a worker executes. vLLM calls `register` as one of its general plugins."""

from __future__ import annotations

from typing import Any

from .adapter import Adapter, Unsupported, known, require
from .imports import when_imported
from .startup import offer_plugins

_WORKERS = "vllm.v1.worker.worker_base"


def install(adapter: Adapter) -> None:
    offer_plugins()
    adapter.enter("waiting")


def register() -> None:
    if (adapter := known.get("vllm")) and adapter.register():
        when_imported(_WORKERS, lambda module: adapter.attempt(_patch, adapter, module))


def _patch(adapter: Adapter, module: Any) -> None:
    """Every executor goes through the wrapper, whatever the platform. Warm-up does not."""
    wrapper = require(module, "WorkerWrapperBase")
    if "execute_model" not in vars(wrapper):
        raise Unsupported("no execute_model in WorkerWrapperBase")
    latest: dict[str, int] = {}

    def step(worker: Any, scheduler_output: Any, *_: object, **__: object) -> Any:
        if not adapter.model:
            model = worker.vllm_config.model_config
            adapter.set_model(getattr(model, "served_model_name", None))
        phase = describe(scheduler_output)
        if phase:
            latest["batch"] = phase[1]["batch"]
        return phase

    def sample_tokens(self: Any, *args: Any, **kwargs: Any) -> Any:
        return self.worker.sample_tokens(*args, **kwargs)

    wrapper.execute_model = adapter.phased(wrapper.execute_model, step, opaque=True)
    if hasattr(require(module, "WorkerBase"), "sample_tokens"):
        wrapper.sample_tokens = adapter.phased(
            vars(wrapper).get("sample_tokens", sample_tokens),
            lambda *_, **__: ("sample", latest),
            opaque=True,
        )
    adapter.enter("active")


def describe(output: Any) -> tuple[str, dict[str, int]] | None:
    """A request is in prefill until it has an output token, as in vLLM's own profiles."""
    try:
        tokens = output.total_num_scheduled_tokens
        batch = len(output.num_scheduled_tokens)
        new, cached = output.scheduled_new_reqs, output.scheduled_cached_reqs
        outputs = cached.num_output_tokens
        prefills = len(new) + (0 if all(outputs) else outputs.count(0))
        computed = sum(cached.num_computed_tokens)
        for request in new:
            computed += request.num_computed_tokens
    except AttributeError as error:
        raise Unsupported(str(error)) from None
    if not tokens:
        return None
    name = "decode" if not prefills else "prefill" if prefills == batch else "mixed"
    return name, {"batch": batch, "tokens": tokens, "kv": computed + tokens}
