"""Launchers that put the wheel's tools on PATH."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _launch(name: str) -> NoReturn:
    # Python ignores this signal, and the tool would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    tool = str(Path(__file__).parent / "bin" / name)
    os.execv(tool, [tool, *sys.argv[1:]])


def swa_compile() -> NoReturn:
    _launch("swa-compile")


def swa_opt() -> NoReturn:
    _launch("swa-opt")


def swa_run() -> NoReturn:
    _launch("swa-run")
