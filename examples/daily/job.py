"""One day's quantities by customer, without the customers' addresses. `run.sh` runs it."""

import datetime

import exprser
from exprser_runtime import Job

DAY = exprser.param("day", datetime.date)
LEAST = exprser.param("least", int, min=1, max=100)
PEPPER = exprser.secret("pepper")

job = (
    Job.csv()
    .filter(lambda r: r["day"] == DAY.value.isoformat() and int(r["qty"]) >= LEAST.value)
    .map(lambda r: (exprser.pseudonym(PEPPER, r["email"].strip().casefold()), int(r["qty"])))
    .reduce_by_key(lambda a, b: a + b)
)
