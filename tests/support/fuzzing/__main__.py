"""python -m fuzzing [--seconds N | --replay] [TARGET]..."""

import argparse
import faulthandler
import random
import resource
import subprocess
import sys
from pathlib import Path

from . import CASES, MAX_MEGABYTES, MAX_SECONDS


def inputs(name, target):
    return [*target.seeds(), *(path.read_bytes() for path in sorted(CASES.glob(f"{name}/*")))]


def fuzz(name, seconds):
    import atheris

    with atheris.instrument_imports(include=["exprser", "exprser_runtime"]):
        from .targets import TARGETS

        target = TARGETS[name]
        known = inputs(name, target)
        for data in known:  # This also imports, and so instruments, what the target needs.
            target.run(data)

    def mutate(data, max_size, seed):
        return target.mutate(data, random.Random(seed), known)[:max_size]

    (CASES / name).mkdir(exist_ok=True)
    corpus = Path(__file__).parents[3] / ".cache" / "fuzz" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(known):
        (corpus / f"seed-{number}").write_bytes(data)
    flags = {
        "max_total_time": seconds,
        "timeout": MAX_SECONDS,
        "rss_limit_mb": MAX_MEGABYTES,
        "max_len": 1 << 16,
        "artifact_prefix": f"{CASES / name}/",
        "verbosity": 0,
        "print_final_stats": 1,
    }
    arguments = [name, str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(arguments, target.run, custom_mutator=mutate)
    atheris.Fuzz()


def replay(name):
    """Runs the seeds, the found cases and a few seeded mutations. It needs no atheris."""
    from .targets import TARGETS

    target, rng = TARGETS[name], random.Random(0)
    known = inputs(name, target)
    for data in [*known, *(target.mutate(rng.choice(known), rng, known) for _ in range(20))]:
        faulthandler.dump_traceback_later(3 * MAX_SECONDS, exit=True)
        try:
            target.run(data)
        except BaseException as error:
            error.add_note(f"input: {data.hex()}")
            raise
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < MAX_MEGABYTES << 10


def main():
    parser = argparse.ArgumentParser(prog="python -m fuzzing")
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--replay", action="store_true")
    options = parser.parse_args()
    if len(options.targets) != 1:
        from .targets import TARGETS

        # libFuzzer ends the process, so each target needs its own.
        mode = "--replay" if options.replay else f"--seconds={options.seconds}"
        for name in options.targets or TARGETS:
            print(f"== {name}", flush=True)
            subprocess.run([sys.executable, "-m", "fuzzing", mode, name], check=True)
    elif options.replay:
        replay(*options.targets)
    else:
        fuzz(*options.targets, options.seconds)


main()
