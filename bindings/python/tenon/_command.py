"""The `tenon` command of a wheel."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # meson-python puts all that Meson installs in libdir here.
    program = Path(__file__).parents[1] / ".tenon.mesonpy.libs/tenon"
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])
