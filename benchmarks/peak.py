"""Runs a command, and prints its seconds and the peak megabytes of its largest process."""

import contextlib
import subprocess
import sys
import time

import psutil

start, peak = time.perf_counter(), 0
command = psutil.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
while command.poll() is None:
    with contextlib.suppress(psutil.Error):
        family = [command, *command.children(recursive=True)]
        peak = max(peak, *[process.memory_info().rss for process in family])
    time.sleep(0.05)
print(time.perf_counter() - start, peak // 1_000_000)
sys.exit(command.returncode)
