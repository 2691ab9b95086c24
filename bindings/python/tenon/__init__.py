"""Tenon: a tensor library with PyTorch's operator set, whose devices are plugins.

Dtypes, devices, layouts and memory formats are strings in PyTorch's spelling, less ``torch.``.
"""

from . import ops
from ._native import (
    CompiledFunction,
    Generator,
    Model,
    Operator,
    Profile,
    Tensor,
    autocast,
    call,
    compile,
    from_dlpack,
    load_model,
    load_plugin,
    manual_seed,
    operators,
    set_thread_count,
    synchronize,
    tensor,
    thread_count,
    unload_plugin,
)
from .autograd import Function, enable_grad, grad, is_grad_enabled, no_grad
from .layers import layer, profile

__all__ = [
    "CompiledFunction",
    "Function",
    "Generator",
    "Model",
    "Operator",
    "Profile",
    "Tensor",
    "autocast",
    "call",
    "compile",
    "enable_grad",
    "from_dlpack",
    "grad",
    "is_grad_enabled",
    "layer",
    "load_model",
    "load_plugin",
    "manual_seed",
    "no_grad",
    "operators",
    "ops",
    "profile",
    "set_thread_count",
    "synchronize",
    "tensor",
    "thread_count",
    "unload_plugin",
]
