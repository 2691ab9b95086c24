"""The backend of ``torch.compile(module, backend="tenon", options={"device": ...})``."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._guards import TracingContext

from ._native import Tensor, call, compile, from_dlpack, manual_seed, share_as
from .torch_graph import Graph, in_order_of, to_device


def backend(
    module: Any, example_inputs: Sequence[Any], options: Mapping[str, str] | None = None
) -> Any:
    """By default the graphs run on the device that PyTorch's tensors are on."""
    settings = dict(options or {})
    homes = [str(x.device) for x in example_inputs if isinstance(x, torch.Tensor)]
    named = settings.pop("device", next((home for home in homes if home != "cpu"), "cpu"))
    if settings:
        raise ValueError(f"the only option is 'device', but there is also {', '.join(settings)}")
    device: str = call("aten::empty.memory_format", [0], device=named).device

    def forward(graph: Any, _inputs: Any) -> _Compiled:
        # The outputs after these are saved for the backward graph, which takes any layout.
        return _Compiled(graph, device, TracingContext.get().fw_metadata.num_forward_returns)

    def whole(graph: Any, _inputs: Any) -> _Compiled:
        return _Compiled(graph, device, None)

    return aot_autograd(
        fw_compiler=forward,
        bw_compiler=whole,
        inference_compiler=whole,
        keep_inference_input_mutations=True,
    )(module, example_inputs)


class _Compiled:
    """One graph, as a function of PyTorch's tensors."""

    def __init__(self, module: Any, device: str, visible_count: int | None) -> None:
        self._boxed_call = True  # It takes one list, which it empties.
        self._device = device
        self._graph = Graph(module, device)
        nodes = list(module.graph.nodes)
        self._traced = [
            node.meta.get("val") if isinstance(node, torch.fx.Node) else None
            for node in nodes[-1].args[0]
        ]
        self._homes = [str(getattr(x, "device", None)) for x in self._traced]
        self._visible = range(len(self._traced))[:visible_count]
        self._written = [
            i
            for i, node in enumerate(module.graph.find_nodes(op="placeholder"))
            if any(
                user.target is torch.ops.aten.copy_.default and user.args[0] is node
                for user in node.users
            )
        ]
        self._run: Callable[..., Sequence[Any]] = (
            compile(self._results, when_repeated=True)
            if self._graph.is_recordable
            else self._results
        )

    def _results(self, *arguments: Any) -> list[Any]:
        results = self._graph(*arguments)
        for i in self._visible:
            if isinstance(results[i], Tensor):
                results[i] = in_order_of(results[i], self._traced[i])
        return [_resolved(x) if isinstance(x, Tensor) else x for x in results]

    def __call__(self, given: list[Any]) -> list[Any]:
        if self._graph.is_random:  # So that torch.manual_seed governs it.
            manual_seed(int(torch.randint(2**62, ())))
        arguments = [
            to_device(x, self._device) if isinstance(x, torch.Tensor) else x for x in given
        ]
        copied = [
            (given[i], arguments[i]) for i in self._written if str(given[i].device) != self._device
        ]
        given.clear()
        results = self._run(*arguments)
        for original, written in copied:
            call("aten::copy_", from_dlpack(original.detach()), written)
        return [
            _to_torch(x, home) if isinstance(x, Tensor) else x
            for x, home in zip(results, self._homes, strict=True)
        ]


def _resolved(tensor: Tensor) -> Tensor:
    plain: Tensor = call("aten::resolve_neg", call("aten::resolve_conj", tensor))
    return plain


def _to_torch(tensor: Tensor, home: str) -> Any:
    if tensor.device != home:
        tensor = call("aten::to.device", tensor, home, tensor.dtype)
    if home == "cpu" and hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        return share_as(tensor, torch.Tensor)
    return torch.from_dlpack(tensor)
