"""Profiling, and plugins' layers. Each applies to the thread that enters it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from ._native import LayerScope, Profile, ProfileScope


@contextmanager
def profile() -> Iterator[Profile]:
    """Gives a profile of the calls within it, which is filled in when it ends."""
    result = Profile()
    with closing(ProfileScope()) as scope:
        yield result
        scope.fill(result)


@contextmanager
def layer(name: str) -> Iterator[None]:
    """Turns on a layer of a plugin that has been loaded."""
    with closing(LayerScope(name)):
        yield
