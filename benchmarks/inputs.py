"""The input files, made once for each size and kept in `.cache/bench`.

`text` is real: the documentation and licences installed with this Python, repeated until the size
is reached. The rest are seeded.
"""

import datetime
import itertools
import json
import random
import sysconfig
from pathlib import Path

FOLDER = Path(__file__).parent.parent / ".cache" / "bench"
COUNTRIES = ["de", "fr", "us", "jp", "br", "in", "ng", "se"]
SYLLABLES = ["ża", "ół", "жи", "вот", "東", "京", "αλ", "φα", "é", "ß", "ne", "ko", "ми", "р"]


def _text(_):
    patterns = "*.rst", "*.md", "METADATA", "LICENSE*", "topics.py"
    roots = {sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")}
    found = {file for root in roots for pattern in patterns for file in Path(root).rglob(pattern)}
    for file in itertools.cycle(sorted(filter(Path.is_file, found))):
        yield from file.read_text("utf-8", "replace").replace("\ufeff", "").split("\n")


def _sales(r):
    for n in itertools.count():
        user, country = r.randrange(50_000), r.choice(COUNTRIES)
        qty, cents = r.randrange(1, 10), r.randrange(100, 20_000)
        yield f"{n},u{user},{country},{qty},{cents},2027-01-0{n % 9 + 1}"


def _events(r):
    for n in itertools.count():
        kind, user = r.choice(["view", "click", "buy"]), f"u{r.randrange(50_000)}"
        record = {"id": n, "user": user, "kind": kind, "cents": r.randrange(20_000)}
        yield json.dumps(record | {"country": r.choice(COUNTRIES), "tags": ["web", "mobile"]})


def _keyed(r):
    while True:
        yield f"k{r.randrange(4_000_000):07}\t{r.randrange(1000)}\t{r.getrandbits(48):012x}"


def _foreign(r):
    words = ["".join(r.choices(SYLLABLES, k=r.randint(1, 4))).title() for _ in range(30_000)]
    while True:
        yield " ".join(r.choices(words, k=10))


def _table(r):
    yield "id,user,country,qty,cents,day"
    yield from _sales(r)


def _access(r):
    """An Apache combined log, with `-` for no bytes and one broken line in 2,000."""
    agents = ["curl/8.5", "Googlebot/2.1", "Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0"]
    agents += ["Mozilla/5.0 (iPhone; CPU iPhone OS 17_5) Safari/604.1", "Навигатор/3.1"]
    when = datetime.datetime(2027, 1, 1)
    while True:
        when += datetime.timedelta(milliseconds=r.randrange(900))
        host = int(r.paretovariate(0.25)) % 200_000
        page = f"/{r.choice(['shop', 'blog', 'help', 'café'])}/{int(r.paretovariate(0.5)) % 9000}"
        query = r.choice(["", "", f"?q=term{r.randrange(50)}&page={r.randrange(5)}"])
        status = r.choice([200] * 15 + [301, 304, 404, 404, 500])
        line = (
            f"10.{host >> 16}.{host >> 8 & 255}.{host & 255} - - [{when:%d/%b/%Y:%H:%M:%S} +0000] "
            f'"{r.choice(["GET"] * 5 + ["POST"])} {page}{query} HTTP/1.1" {status} '
            f'{"-" if status == 304 else r.randrange(90_000)} "-" "{r.choice(agents)}"'
        )
        yield line[:25] if r.random() < 0.0005 else line


def _day(r):
    return datetime.date(2020, 1, 1) + datetime.timedelta(r.randrange(2500))


def _lineitem(r):
    """After TPC-H's table of that name."""
    yield "order,part,quantity,price,discount,tax,flag,status,shipped,mode,comment"
    notes = ["carefully packed", '"fragile, this way up"', "leave at door", "Zustellung: Büro"]
    for n in itertools.count():
        yield (
            f"{n // 4},{r.randrange(200_000)},{r.randrange(1, 51)},{r.uniform(900, 99_000):.2f},"
            f"0.0{r.randrange(10)},0.0{r.randrange(9)},{r.choice('ANR')},{r.choice('FO')},{_day(r)},"
            f"{r.choice(['AIR', 'MAIL', 'RAIL', 'SHIP', 'TRUCK'])},{r.choice(notes)}"
        )


def _purchases(r):
    """Nested JSON with optional members, and one cut-off line in 2,000."""
    cities = ["Berlin", "São Paulo", "Kraków", "東京", "Lagos", "Austin", "Malmö", "Pune"]
    for n in itertools.count():
        user = {"id": r.randrange(100_000), "city": r.choice(cities)}
        items = [
            {
                "sku": f"s{r.randrange(5000)}",
                "qty": r.randint(1, 5),
                "price": r.randint(99, 9999) / 100,
            }
            for _ in range(r.randrange(5))
        ]
        record = {"id": n, "time": f"{_day(r)}T{r.randrange(24):02}:{r.randrange(60):02}:00"}
        record |= {"user": user, "items": items, "paid": r.random() < 0.8}
        if r.random() < 0.2:
            record["coupon"] = r.choice(["WELCOME", "SPRING", "STAFF"])
        line = json.dumps(record, ensure_ascii=False)
        yield line[:40] if r.random() < 0.0005 else line


def _ratings(r):
    """User, film, stars and time, as in MovieLens."""
    while True:
        film, stars = int(r.paretovariate(0.3)) % 60_000, r.randint(1, 10) / 2
        yield f"{r.randrange(160_000)}::{film}::{stars}::{r.randrange(10**9, 2 * 10**9)}"


def _people(r):
    """One row for each user of `_sales`, whatever the size."""
    yield "user,name,tier"
    for n in range(50_000):
        name = "".join(r.choices(SYLLABLES, k=3)).title()
        yield f"u{n},{name},{r.choice(['free', 'plus', 'pro'])}"


def _readings(r):
    """Weather stations' readings, of which one in 500 is missing."""
    yield "station,date,kind,value"
    while True:
        value = r.choice(["", "NA"]) if r.random() < 0.002 else f"{r.gauss(12, 11):.1f}"
        yield f"ST{r.randrange(3000):05},{_day(r)},{r.choice(['TMIN', 'TMAX', 'PRCP'])},{value}"


def _clicks(r):
    """Each user clicks a few times, a minute or so apart."""
    while True:
        user, time = f"u{r.randrange(100_000)}", 1_800_000_000 + r.randrange(2_000_000)
        for _ in range(r.randint(1, 8)):
            time += r.randrange(120)
            yield json.dumps({"user": user, "time": time, "page": f"/p/{r.randrange(5000)}"})


def _sensors(r):
    """A thousand events a second from 100 sensors, each up to three seconds out of order."""
    for n in itertools.count():
        time, sensor = round(1.8e9 + n / 1000 - 3 * r.random(), 3), f"s{r.randrange(100)}"
        yield json.dumps({"t": time, "sensor": sensor, "value": r.randrange(1000), "ok": True})


def _reviews(r):
    """Each user rates up to eight of 500 items."""
    yield "user,item,rating,time"
    for user in itertools.count():
        for item in r.sample(range(500), r.randint(1, 8)):
            yield f"user{user},item{item},{r.randint(1, 10) / 2},{r.randrange(10**9, 2 * 10**9)}"


def path(name, size):
    """The input `name`, of about `size` bytes; 0 stands for ten lines."""
    target = FOLDER / str(size) / name
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name("partial")
    if name.endswith(".parquet"):
        import pyarrow.csv
        import pyarrow.parquet

        table = pyarrow.csv.read_csv(path(name.removesuffix(".parquet"), size))
        pyarrow.parquet.write_table(table, partial, row_group_size=100_000)
    else:
        lines = globals()[f"_{name}"](random.Random(name))
        with partial.open("w", encoding="utf-8", newline="") as file:
            for chunk in iter(lambda: list(itertools.islice(lines, 1000 if size else 10)), []):
                file.write("\n".join(chunk) + "\n")
                if file.tell() >= size:
                    break
    return partial.rename(target)


def paths(benchmark, size):
    return [path(name, size) for _, name in benchmark.inputs]
