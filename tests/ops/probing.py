"""Finds which calls PyTorch accepts. A child process makes them, since some crash it."""

import faulthandler
import mmap
import os
import resource
import signal

UNTRIED, REFUSED, ACCEPTED = 0, 1, 2
SECONDS_FOR_A_CALL = 20


def try_from(first, calls, verdicts):
    faulthandler.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for i, (schema, arguments) in enumerate(calls[first:], start=first):
        verdicts[i] = REFUSED
        signal.alarm(SECONDS_FOR_A_CALL)
        if schema.run_pytorch(arguments).error is None:
            verdicts[i] = ACCEPTED


def accepted_by_pytorch(calls):
    """A bool for each pair of a `Signature` and its arguments."""
    verdicts = mmap.mmap(-1, len(calls))
    while (first := verdicts.find(bytes([UNTRIED]))) >= 0:
        if (child := os.fork()) == 0:
            try:
                try_from(first, calls, verdicts)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
    return [verdict == ACCEPTED for verdict in verdicts[:]]
