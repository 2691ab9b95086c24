"""Prints pkg-config's flags for the C API as a list for dune. Usage: flags.py --cflags|--libs"""

import json
import shlex
import subprocess
import sys

flags = shlex.split(subprocess.check_output(["pkg-config", sys.argv[1], "tenon-c"], text=True))
print("(", *(json.dumps(flag, ensure_ascii=False) for flag in flags), ")")
