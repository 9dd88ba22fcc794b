"""Wall time of a call, and wall time and peak memory of a command with all its processes."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil

RECGATE = Path(sys.executable).with_name("recgate")


def best(call, repeats=3):
    """The shortest time and the last result. A call that takes over 20 s is made once."""
    times = []
    while len(times) < repeats and sum(times) < 20:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


@dataclass(frozen=True)
class Finished:
    seconds: float
    gigabytes: float
    output: str
    progress: str


def command(*words, **options) -> Finished:
    with TemporaryFile("w+") as output, TemporaryFile("w+") as progress:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, words)), stdout=output, stderr=progress, **options)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - start
        output.seek(0), progress.seek(0)
        if process.returncode:
            raise SystemExit(f"{' '.join(map(str, words))} failed:\n{progress.read()}")
        return Finished(seconds, peak / 1e9, output.read(), progress.read())
