"""One row for each person in a contact list: the one that was updated last.

exprser run examples/deduplicate.py contacts.csv --format csv

Rows have an email and an updated column (an ISO date). Other columns are kept as they are.
"""

from datetime import date

from exprser_runtime import Job


def updated(row):
    return date.fromisoformat(row["updated"])


job = (
    Job.csv()
    .map(lambda row: (row["email"].strip().casefold(), (updated(row), row)))
    .reduce_by_key(lambda a, b: b if b[0] >= a[0] else a)
    .map(lambda pair: pair[1][1])
)
