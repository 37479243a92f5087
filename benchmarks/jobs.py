"""Varied jobs in the style of public PySpark code, each beside the same job by hand in DuckDB.

A job's function gets its inputs under exprser's operator names, so the same lambdas run on exprser
and on PySpark. In the SQL, `{0}` and `{1}` stand for the inputs' paths.
"""

import datetime
import json
import re
from collections.abc import Callable
from operator import add
from typing import NamedTuple

import exprser


class Benchmark(NamedTuple):
    name: str
    steps: Callable
    inputs: list[tuple[str, str]]
    """The reader and the file of each input."""
    sql: str
    writes: bool
    """The results are large, and go to TSV files rather than to a list."""
    skips: bool
    """Lines that are not JSON are skipped."""


def benchmark(group, *inputs, sql, writes=False, skips=False):
    def register(steps):
        name, read = steps.__name__.replace("_", " "), [tuple(i.split()) for i in inputs]
        group.append(Benchmark(name, steps, read, sql, writes, skips))

    return register


TUNED = []
"""The jobs that were profiled while the engine was tuned."""

LINES = "read_csv('{0}', columns={{line: text}}, header=false, delim='', quote='', escape='')"
PURCHASES = """read_ndjson('{0}', ignore_errors=true, columns={{id: bigint, time: text,
    "user": 'struct(id bigint, city text)', items: 'struct(sku text, qty bigint, price double)[]',
    paid: boolean, coupon: text}})"""
RATINGS = """read_csv('{0}', delim='::', header=false,
    columns={{person: bigint, film: bigint, stars: double, time: bigint}})"""
KEYED = """read_csv('{0}', delim='\t', header=false, columns={{k: text, v: bigint, tag: text}})"""
ACCESS = re.compile(r'^(\S+) \S+ \S+ \[([^\]]+)\] "(\S+) (\S+) \S+" (\d{3}) (\S+)')
REQUESTS = rf"""(select unnest(regexp_extract(line, '^(\S+) \S+ \S+ \[([^\]]+)\] "(\S+) (\S+) \S+" (\d\d\d) (\S+)',
    ['host', 'time', 'method', 'url', 'status', 'size'])) from {LINES})"""


def add_pairs(a, b):
    return (a[0] + b[0], a[1] + b[1])


@benchmark(
    TUNED,
    "lines access",
    sql=f"""select status::int, count(*), sum(if(size = '-', 0, try_cast(size as bigint)))
        from {REQUESTS} where host != '' group by 1""",
)
def bytes_by_status(lines):
    found = lines.map(lambda line: ACCESS.match(line)).filter(lambda m: m is not None)
    sizes = found.map(lambda m: (int(m.group(5)), (1, 0 if m.group(6) == "-" else int(m.group(6)))))
    return sizes.reduce_by_key(add_pairs)


@benchmark(
    TUNED,
    "lines access",
    sql=f"""select strftime(strptime(f[4], '[%d/%b/%Y:%H:%M:%S'), '%Y-%m-%d %H'), count(*)
        from (select string_split(line, ' ') f from {LINES})
        where len(f) > 9 and f[9][1] in ('4', '5') group by 1""",
)
def errors_by_hour(lines):
    errors = lines.map(lambda line: line.split(" ")).filter(
        lambda f: len(f) > 9 and f[8].startswith(("4", "5"))
    )
    times = errors.map(lambda f: datetime.datetime.strptime(f[3], "[%d/%b/%Y:%H:%M:%S"))
    return times.map(lambda t: (t.strftime("%Y-%m-%d %H"), 1)).reduce_by_key(add)


@benchmark(
    TUNED,
    "csv lineitem",
    sql="""select flag, status, sum(quantity), sum(price * (1 - discount)), count(*)
        from read_csv('{0}') where shipped <= '2026-09-02' group by all""",
)
def pricing_summary(rows):
    return (
        rows.filter(lambda r: r["shipped"] <= "2026-09-02")
        .map(
            lambda r: (
                (r["flag"], r["status"]),
                (int(r["quantity"]), float(r["price"]) * (1 - float(r["discount"])), 1),
            )
        )
        .reduce_by_key(lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2]))
    )


@benchmark(
    TUNED,
    "parquet lineitem.parquet",
    sql="""select year(shipped), mode, sum(price * discount) from read_parquet('{0}')
        where discount between 0.03 and 0.07 and quantity < 24 group by all""",
)
def revenue_from_parquet(rows):
    chosen = rows.filter(lambda r: 0.03 <= r["discount"] <= 0.07 and r["quantity"] < 24)
    revenue = chosen.map(lambda r: ((r["shipped"].year, r["mode"]), r["price"] * r["discount"]))
    return revenue.reduce_by_key(add)


@benchmark(
    TUNED,
    "jsonl purchases",
    skips=True,
    sql=f"""select city, sum(item.qty * item.price)
        from (select "user".city city, unnest(items) item from {PURCHASES} where paid) group by 1""",
)
def revenue_by_city(purchases):
    return (
        purchases.filter(lambda p: p["paid"])
        .flat_map(lambda p: [(p["user"]["city"], i["qty"] * i["price"]) for i in p["items"]])
        .reduce_by_key(add)
    )


@benchmark(
    TUNED,
    "lines events",
    sql="""select country, kind, max(cents) from read_ndjson('{0}') group by all""",
)
def largest_event(lines):
    events = lines.map(json.loads)
    return events.map(lambda e: ((e["country"], e["kind"]), e.get("cents", 0))).reduce_by_key(max)


STOP_WORDS = frozenset({"the", "a", "an", "and", "of", "to", "in", "is", "for", "or", "it", "be"})


@benchmark(
    TUNED,
    "lines text",
    sql=f"""select word, count(*)
        from (select unnest(regexp_extract_all(lower(line), '[a-z]+')) word from {LINES})
        where word not in {tuple(sorted(STOP_WORDS))} group by 1""",
)
def words_without_stop_words(lines):
    words = lines.flat_map(lambda line: re.findall(r"[a-z]+", line.lower()))
    return words.filter(lambda w: w not in STOP_WORDS).map(lambda w: (w, 1)).reduce_by_key(add)


@benchmark(
    TUNED,
    "lines foreign",
    sql=f"""select word, count(*) from (select unnest(string_split(line, ' ')) word from {LINES})
        group by 1""",
)
def count_foreign_words(lines):
    return lines.flat_map(lambda line: line.split()).map(lambda w: (w, 1)).reduce_by_key(add)


@exprser.helper
def weather(row):
    if row["value"] in ("", "NA"):
        return (row["kind"], "missing")
    value = float(row["value"])
    if row["kind"] == "PRCP":
        label = "wet" if value > 5 else "dry"
    elif value < 0:
        label = "frost"
    elif value * 9 / 5 + 32 > 86:
        label = "hot"
    else:
        label = "mild"
    return (row["date"][:7], label)


@benchmark(
    TUNED,
    "csv readings",
    sql="""select if(v is null, kind, date[:7]), case when v is null then 'missing'
        when kind = 'PRCP' then if(v > 5, 'wet', 'dry') when v < 0 then 'frost'
        when v * 9 / 5 + 32 > 86 then 'hot' else 'mild' end, count(*)
        from (select *, value v from read_csv('{0}', nullstr=['', 'NA'], types={{date: text}}))
        group by all""",
)
def label_the_weather(rows):
    return rows.map(weather).map(lambda key: (key, 1)).reduce_by_key(add)


@benchmark(TUNED, "lines ratings", sql=f"select film, avg(stars) from {RATINGS} group by 1")
def mean_rating(lines):
    ratings = lines.map(lambda line: line.split("::")).map(lambda f: (int(f[1]), float(f[2])))
    totals = ratings.map_values(lambda stars: (stars, 1)).reduce_by_key(add_pairs)
    return totals.map_values(lambda total: total[0] / total[1])


@benchmark(TUNED, "lines keyed", writes=True, sql=f"select k, sum(v) from {KEYED} group by 1")
def millions_of_keys(lines):
    return (
        lines.map(lambda line: line.split("\t")).map(lambda f: (f[0], int(f[1]))).reduce_by_key(add)
    )


@benchmark(
    TUNED,
    "csv table",
    "csv people",
    sql="""select tier, country, sum(qty * cents)
        from read_csv('{0}') join read_csv('{1}') using ("user") group by all""",
)
def join_sales_to_people(sales, people):
    amounts = sales.map(lambda r: (r["user"], (r["country"], int(r["qty"]) * int(r["cents"]))))
    joined = amounts.join(people.map(lambda r: (r["user"], r["tier"])))
    return joined.map(lambda p: ((p[1][1], p[1][0][0]), p[1][0][1])).reduce_by_key(add)


@benchmark(
    TUNED,
    "lines ratings",
    writes=True,
    sql=f"select time, person, film from {RATINGS} order by time",
)
def sort_by_time(lines):
    fields = lines.map(lambda line: line.split("::"))
    return fields.map(lambda f: (int(f[3]), f[0], f[1])).sort_by(lambda r: r[0])


@benchmark(
    TUNED,
    "csv lineitem",
    writes=True,
    sql="""select "order" || '-' || part, lower(mode), replace(shipped::text, '-', '/'),
        quantity * price from read_csv('{0}') where flag != 'R'""",
)
def clean_and_write(rows):
    return rows.filter(lambda r: r["flag"] != "R").map(
        lambda r: (
            f"{r['order']}-{r['part']}",
            r["mode"].strip().lower(),
            r["shipped"].replace("-", "/"),
            int(r["quantity"]) * float(r["price"]),
        )
    )


@benchmark(
    TUNED,
    "jsonl purchases",
    skips=True,
    sql=f"""select coalesce(coupon, 'none'), isodow(time::timestamp) - 1, count(*), sum(len(items))
        from {PURCHASES} where id is not null group by all""",
)
def coupons_by_weekday(purchases):
    return purchases.map(
        lambda p: (
            (p.get("coupon", "none"), datetime.datetime.fromisoformat(p["time"]).weekday()),
            (1, len(p["items"])),
        )
    ).reduce_by_key(lambda a, b: (a[0] + b[0], a[1] + b[1]))
