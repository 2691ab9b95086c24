"""Reverse-mode differentiation. Setting a tensor's ``requires_grad`` starts it."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from ._native import Tensor, apply_function, gradients, is_grad_enabled, set_grad_enabled

__all__ = ["Function", "enable_grad", "grad", "is_grad_enabled", "no_grad"]

Tensors = Tensor | None | Sequence[Tensor | None]


def _listed(tensors: Tensors) -> list[Tensor | None]:
    return list(tensors) if isinstance(tensors, Sequence) else [tensors]


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Tensors = (),
    *,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    allow_unused: bool = False,
) -> tuple[Tensor | None, ...]:
    """The gradient of the outputs with respect to each input. No tensor's ``grad`` changes."""
    given = [] if grad_outputs is None else _listed(grad_outputs)
    return tuple(
        gradients(
            _listed(outputs), _listed(inputs), given, retain_graph, create_graph, allow_unused
        )
    )


@contextmanager
def enable_grad(enabled: bool = True) -> Iterator[None]:
    """Turns the recording of history on or off for this thread."""
    before = is_grad_enabled()
    set_grad_enabled(enabled)
    try:
        yield
    finally:
        set_grad_enabled(before)


def no_grad() -> AbstractContextManager[None]:
    """Within it, this thread's calls record no history."""
    return enable_grad(False)


class Function:
    """A function with a derivative of its own: define both static methods, and call ``apply``."""

    @staticmethod
    def forward(*inputs: Tensor) -> tuple[Tensors, Tensors]:
        """Gives the result or results, and the tensors that ``backward`` needs."""
        raise NotImplementedError

    @staticmethod
    def backward(grads: Sequence[Tensor | None], saved: Sequence[Tensor | None]) -> Tensors:
        """From the results' gradients to the inputs'. None stands for zeros."""
        raise NotImplementedError

    @classmethod
    def apply(cls, *inputs: Tensor) -> Tensor | tuple[Tensor | None, ...] | None:
        results = apply_function(
            cls.__name__,
            lambda given: [_listed(part) for part in cls.forward(*given)],
            lambda grads, saved: _listed(cls.backward(grads, saved)),
            list(inputs),
        )
        return results[0] if len(results) == 1 else tuple(results)
