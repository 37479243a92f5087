"""Ten rounds of PageRank, as one job, over lines of the form "page linked-page".

exprser run examples/page_rank.py links.txt

The average page starts with rank 1. The rank of a page with no links is not passed on.
"""

import exprser
from exprser_runtime import Job

ROUNDS = 10
DAMPING = 0.85


@exprser.helper
def shares(joined):
    page, (targets, rank) = joined
    yield page, 0.0  # Keeps the pages that nothing links to.
    for target in targets:
        yield target, rank / len(targets)


edges = (
    Job.lines()
    .filter(lambda line: line.strip() and not line.startswith("#"))
    .map(lambda line: tuple(line.split()))
    .distinct()
)

# Every round uses this step, and it still runs once.
links = edges.group_by_key()

ranks = links.map_values(lambda targets: 1.0)
for _ in range(ROUNDS):
    ranks = (
        links.join(ranks)
        .flat_map(shares)
        .reduce_by_key(lambda a, b: a + b)
        .map_values(lambda received: 1 - DAMPING + DAMPING * received)
    )

job = ranks.sort_by(lambda pair: pair[1], ascending=False)
