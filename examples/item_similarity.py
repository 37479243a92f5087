"""The cosine similarity of every two items that enough users have both rated.

exprser run examples/item_similarity.py ratings.csv

Ratings have the columns user, item and rating.
"""

from itertools import combinations
from math import sqrt

import exprser
from exprser_runtime import Job

MIN_USERS = 3


@exprser.helper
def pairs(ratings):
    for (a, x), (b, y) in combinations(sorted(ratings), 2):
        yield (a, b), (x * y, x * x, y * y, 1)


job = (
    Job.csv()
    .map(lambda row: (row["user"], (row["item"], float(row["rating"]))))
    .group_by_key()
    .flat_map(lambda user: pairs(user[1]))
    .reduce_by_key(lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]))
    .filter(lambda pair: pair[1][3] >= MIN_USERS)
    .map_values(lambda sums: sums[0] / sqrt(sums[1] * sums[2]))
)
