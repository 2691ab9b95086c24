"""What building with the system's OCaml and Haskell compilers has in common."""

import os
from pathlib import Path


def system_environment(build: Path) -> dict[str, str]:
    """Each drives the C compiler that it was built with, for which conda's flags are wrong."""
    foreign = ("CC", "CFLAGS", "CPPFLAGS", "LDFLAGS", "AR")
    kept = {name: value for name, value in os.environ.items() if name not in foreign}
    return kept | {"PATH": f"{build / 'cli'}:{os.environ['PATH']}"}
