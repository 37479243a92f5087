"""The ten customers with the highest average order: a CSV file joined with JSON lines.

exprser run examples/top_customers.py orders=orders.csv users=users.jsonl --format csv

Orders have the columns user, amount and status; users have an id and a name.
"""

from decimal import Decimal

import exprser
from exprser_runtime import Job

MIN_ORDERS = 3


@exprser.helper
def row(joined):
    user, ((total, count), name) = joined
    return {"user": user, "name": name, "orders": count, "average": round(total / count, 2)}


totals = (
    Job.csv(name="orders")
    .filter(lambda order: order["status"] == "paid")
    .map(lambda order: (int(order["user"]), (Decimal(order["amount"]), 1)))
    .reduce_by_key(lambda a, b: (a[0] + b[0], a[1] + b[1]))
    .filter(lambda pair: pair[1][1] >= MIN_ORDERS)
)

names = Job.jsonl(name="users").map(lambda user: (user["id"], user["name"]))

job = totals.join(names).map(row).top(10, key=lambda customer: customer["average"])
