"""Counts the words of a real text three ways, and checks each against collections.Counter.

python examples/demo.py [FILE]     by default, the language reference that comes with Python
"""

import json
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from pydoc_data.topics import topics

import word_count

import exprser


def main(folder):
    text = Path(sys.argv[1]) if len(sys.argv) > 1 else folder / "reference.txt"
    if len(sys.argv) == 1:
        text.write_text("\n".join(topics.values()), "utf-8")
    with text.open(encoding="utf-8-sig") as file:
        expected = Counter(word for line in file for word in line.lower().split())

    payload = folder / "count.xpr"
    payload.write_bytes(word_count.job.serialize())
    print(f"The job is {payload.stat().st_size} bytes, which say:\n")
    print(exprser.to_source(payload.read_bytes()))

    summary = word_count.report.run(text, folder / "report")
    report = json.loads((folder / "report" / "json_output-r-00000.json").read_bytes())
    command, job, source = (shlex.quote(str(path)) for path in (sys.executable, payload, text))
    side = f"{command} -m exprser_runtime"
    pipe = f"{side} map {job} < {source} | LC_ALL=C sort | {side} reduce {job} --format jsonl"
    results = {
        "job.collect": dict(word_count.job.collect(text)),
        "map | sort | reduce": dict(
            map(json.loads, subprocess.check_output(pipe, shell=True).splitlines())
        ),
        "the JSON report": report,
    }

    print(f"\n{text.name}: {summary}\n")
    for word, count in word_count.commonest.collect(text):
        print(f"{count:>10,}  {word!r}")
    print()
    for name, counts in results.items():
        print(f"{name} {'agrees' if counts == expected else 'DISAGREES'} with collections.Counter")
    return any(counts != expected for counts in results.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(main(Path(name)))
