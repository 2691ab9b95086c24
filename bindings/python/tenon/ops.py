"""Every operator as a function: ``ops.add(x, y)``, or one overload of it, ``ops.add.Tensor(x, y)``.

A plugin's operators are under its name, as in ``ops.acme.reverse(x)``.
"""

# Functions such as `any` and `sum` become globals here, and so hide the built-in ones.
from ._native import find_function as _find_function
from ._native import operators as _operators


def _names_in(namespace: str) -> list[str]:
    prefix = f"{namespace}::"
    names = (op.name for op in _operators() if op.name.startswith(prefix))
    return sorted({name.removeprefix(prefix).partition(".")[0] for name in names})


class _Namespace:
    """It keeps no function, since the plugin may be unloaded."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> object:
        if function := _find_function(f"{self._name}::{name}"):
            return function
        raise AttributeError(f"there is no operator named '{self._name}::{name}'")

    def __dir__(self) -> list[str]:
        return _names_in(self._name)


def __getattr__(name: str) -> object:
    if function := _find_function(f"aten::{name}"):
        globals()[name] = function
        return function
    if not name.startswith("__") and _names_in(name):
        return _Namespace(name)
    raise AttributeError(f"there is no operator or loaded plugin's namespace named '{name}'")


def __dir__() -> list[str]:
    return _names_in("aten")
