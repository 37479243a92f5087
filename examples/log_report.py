"""Three reports from one pass over web server logs in the common or combined format.

exprser run examples/log_report.py 'logs/*.gz' -o report --rejects rejects.jsonl
"""

import re
from collections import namedtuple
from datetime import UTC, datetime

import exprser
from exprser_runtime import Job

Hit = namedtuple("Hit", "client time path status size")

ENTRY = re.compile(r'(\S+) \S+ \S+ \[([^]]+)\] "[A-Z]+ (\S+) HTTP/[\d.]+" (\d{3}) (\d+|-)')


@exprser.helper
def parse(line):
    found = ENTRY.match(line)
    if found is None:
        raise ValueError("not an access log entry")
    client, time, url, status, size = found.groups()
    return Hit(client, time, url.partition("?")[0], int(status), 0 if size == "-" else int(size))


def day(time):
    return datetime.strptime(time, "%d/%b/%Y:%H:%M:%S %z").astimezone(UTC).date()


hits = Job.lines().map(parse)

job = Job.outputs(
    statuses=hits.map(lambda hit: hit.status).count_by_value(),
    heaviest_paths=hits.map(lambda hit: (hit.path, hit.size))
    .reduce_by_key(lambda a, b: a + b)
    .top(10, key=lambda pair: pair[1]),
    daily_clients=hits.map(lambda hit: (day(hit.time), hit.client)).distinct().count_by_key(),
)
