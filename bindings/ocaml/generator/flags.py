"""Prints pkg-config's flags for the C API as a list for dune. Usage: flags.py --cflags|--libs"""

import json
import shlex
import subprocess
import sys

given = shlex.split(subprocess.check_output(["pkg-config", sys.argv[1], "tenon-c"], text=True))
# ocamlmklib doesn't know this one, and the system's linker follows the libraries' own paths.
flags = [flag for flag in given if not flag.startswith("-Wl,-rpath-link")]
print("(", *(json.dumps(flag, ensure_ascii=False) for flag in flags), ")")
