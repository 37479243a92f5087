"""Jobs that were kept from those who tuned the engine, in the form of `jobs.py`.

They show what a new job can expect. Once the engine is tuned on one, move it to `jobs.py` and write
another.
"""

import datetime
from operator import add
from urllib.parse import urlsplit

from jobs import LINES, PURCHASES, RATINGS, benchmark

import exprser

UNSEEN = []


@benchmark(
    UNSEEN,
    "lines access",
    sql=f"""select split_part(f[7], '/', 2), count(distinct f[1])
        from (select string_split(line, ' ') f from {LINES})
        where len(f) > 9 and f[9] = '200' group by 1""",
)
def visitors_by_section(lines):
    served = lines.map(lambda line: line.split()).filter(lambda f: len(f) > 9 and f[8] == "200")
    visits = served.map(lambda f: (urlsplit(f[6]).path.split("/")[1], f[0])).distinct()
    return visits.map(lambda visit: (visit[0], 1)).reduce_by_key(add)


RATES = {"AIR": 4.5, "MAIL": 1.25, "RAIL": 0.75, "SHIP": 0.5}


@exprser.helper
def freight(row):
    quantity = int(row["quantity"])
    cost = quantity * RATES.get(row["mode"], 1.0)
    if "fragile" in row["comment"].lower():
        cost += 12
    if quantity >= 40:
        cost *= 0.9
    return (row["shipped"][:4], max(cost, 5.0))


@benchmark(
    UNSEEN,
    "csv lineitem",
    sql="""select shipped[:4], sum(greatest((quantity * case mode when 'AIR' then 4.5
        when 'MAIL' then 1.25 when 'RAIL' then 0.75 when 'SHIP' then 0.5 else 1 end::double
        + if(contains(lower(comment), 'fragile'), 12, 0)) * if(quantity >= 40, 0.9, 1)::double, 5))
        from read_csv('{0}', types={{shipped: text}}) group by 1""",
)
def freight_by_year(rows):
    return rows.map(freight).reduce_by_key(lambda a, b: a + b)


@benchmark(
    UNSEEN,
    "parquet lineitem.parquet",
    sql="""select part % 1000, min(price), max(price), count(*) from read_parquet('{0}')
        where status = 'F' group by 1""",
)
def price_range_from_parquet(rows):
    prices = rows.filter(lambda r: r["status"] == "F").map(lambda r: (r["part"] % 1000, r["price"]))
    return prices.aggregate_by_key(
        (float("inf"), 0.0, 0),
        lambda seen, price: (min(seen[0], price), max(seen[1], price), seen[2] + 1),
        lambda a, b: (min(a[0], b[0]), max(a[1], b[1]), a[2] + b[2]),
    )


@benchmark(
    UNSEEN,
    "jsonl purchases",
    skips=True,
    sql=f"""select "user".id, max(list_sum(list_transform(items, lambda i: i.qty))) from {PURCHASES}
        where len(items) > 0 and time >= '2023' group by 1""",
)
def largest_basket_by_user(purchases):
    recent = purchases.filter(lambda p: p["items"] and p["time"] >= "2023")
    baskets = recent.map(lambda p: (p["user"]["id"], sum(item["qty"] for item in p["items"])))
    return baskets.reduce_by_key(max)


@benchmark(
    UNSEEN,
    "jsonl clicks",
    sql="""select page[4:]::int // 100, time // 86400, count(*) from read_ndjson('{0}')
        where not ends_with("user", '0') group by all""",
)
def daily_clicks_by_section(clicks):
    kept = clicks.filter(lambda c: not c["user"].endswith("0"))
    keys = kept.map(lambda c: (int(c["page"].rsplit("/", 1)[1]) // 100, c["time"] // 86_400))
    return keys.map(lambda key: (key, 1)).reduce_by_key(add)


@benchmark(
    UNSEEN,
    "lines readings",
    sql="""select station, year(date), min(value) from read_csv('{0}', nullstr=['', 'NA'])
        where kind = 'TMIN' and value is not null group by all""",
)
def coldest_by_station_and_year(lines):
    fields = lines.map(lambda line: line.strip().split(","))
    lows = fields.filter(lambda f: f[2] == "TMIN" and f[3] not in ("", "NA"))
    keyed = lows.map(lambda f: ((f[0], datetime.date.fromisoformat(f[1]).year), float(f[3])))
    return keyed.reduce_by_key(lambda a, b: min(a, b))


@benchmark(
    UNSEEN,
    "lines foreign",
    sql=f"""select initials, count(*) from (
        select unnest(list_transform(range(1, len(w)), lambda n: w[n][1] || w[n + 1][1])) initials
        from (select string_split(line, ' ') w from {LINES})) group by 1""",
)
def initials_of_word_pairs(lines):
    pairs = lines.map(lambda line: line.split()).flat_map(lambda words: zip(words, words[1:]))  # noqa: RUF007
    return pairs.map(lambda pair: (pair[0][0] + pair[1][0], 1)).reduce_by_key(add)


@benchmark(
    UNSEEN,
    "lines ratings",
    sql=f"select person, count(distinct film) from {RATINGS} where stars >= 3.5 group by 1",
)
def films_liked_by_person(lines):
    liked = lines.map(lambda line: line.split("::")).filter(lambda f: float(f[2]) >= 3.5)
    films = liked.map(lambda f: (int(f[0]), int(f[1]))).group_by_key()
    return films.map_values(lambda ids: len(set(ids)))


@benchmark(
    UNSEEN,
    "csv table",
    writes=True,
    sql="""select lpad(id::text, 10, '0'), "user"[2:]::int, upper(country),
        if(qty * cents > 50000, 'large', 'small'), qty * cents // 100
        from read_csv('{0}') where country not in ('us', 'br')""",
)
def reshape_and_write(rows):
    return rows.filter(lambda r: r["country"] not in ("us", "br")).map(
        lambda r: (
            r["id"].zfill(10),
            int(r["user"][1:]),
            r["country"].upper(),
            "large" if int(r["qty"]) * int(r["cents"]) > 50_000 else "small",
            int(r["qty"]) * int(r["cents"]) // 100,
        )
    )
