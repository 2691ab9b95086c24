"""What defines an operator's answer where several are right, as with an SVD's signs.

Each family states its properties in a module of this package, which is found by being here.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from allowances import entries_for

PROPERTIES = {}


@dataclass(frozen=True)
class Answer:
    arguments: dict  # By name, as they were before the call.
    results: list  # Tenon's, as PyTorch tensors.
    expected: list  # PyTorch's.


@dataclass(frozen=True)
class Property:
    check: Callable
    free: tuple

    def failure(self, answer):
        try:
            self.check(answer)
        except AssertionError as error:
            return f"it isn't so that {self.check.__name__.replace('_', ' ')}: {error}"
        return None


def defining_property(*names, free):
    """Decorates a function that takes an `Answer`, and asserts what makes it right.

    `names` are as in allowances.py. `free` holds the positions of the results that aren't unique.
    Where one of those has other values than PyTorch's, the function decides. All else about the
    call is compared as usual.
    """

    def register(check):
        PROPERTIES.update(dict.fromkeys(names, Property(check, tuple(free))))
        return check

    return register


def property_of(operator):
    return next(entries_for(PROPERTIES, operator), None)


for module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{module.name}")
