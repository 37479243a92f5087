"""Each example, through the command line, against plain Python."""

import csv
import gzip
import hmac
import io
import itertools
import json
import math
import os
import random
import subprocess
import sys
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

import pytest

from command_line import exprser
from exprser import digest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def rng(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return random.Random(0)


def loaded(text):
    return [json.loads(line) for line in text.splitlines()]


def results(example, *args):
    return loaded(exprser("run", EXAMPLES / example, *args, "--format", "jsonl").stdout)


def test_word_count(rng):
    text = Path(json.__file__).read_text()
    Path("book.txt").write_text(text)
    expected = Counter(text.lower().split())
    assert results("word_count.py", "book.txt") == sorted(map(list, expected.items()))
    commonest = results("word_count.py:commonest", "book.txt")
    assert [count for _, count in commonest] == [count for _, count in expected.most_common(10)]
    exprser("run", EXAMPLES / "word_count.py:report", "book.txt", "-o", "out")
    assert json.loads(Path("out/json_output-r-00000.json").read_text()) == expected


def test_log_report(rng):
    lines, statuses, sizes, clients = ["not an entry"], Counter(), Counter(), defaultdict(set)
    for _ in range(500):
        client, path = f"192.0.2.{rng.randrange(99)}", f"/page/{rng.randrange(30)}"
        day, hour = rng.randint(2, 5), rng.randrange(24)
        status, size = rng.choice([200, 304, 404]), rng.randrange(10**6) * rng.randrange(2)
        when = f"{day:02}/Mar/2024:{hour:02}:00:00 +0200"
        lines.append(f'{client} - - [{when}] "GET {path}?a=1 HTTP/1.1" {status} {size or "-"}')
        statuses[status] += 1
        sizes[path] += size
        clients[f"2024-03-{day - (hour < 2):02}"].add(client)
    Path("log.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    results("log_report.py", "log.gz", "-o", "out", "--rejects", "rejects")

    def output(name):
        return dict(loaded(Path(f"out/{name}/part-00000.jsonl").read_text()))

    assert output("statuses") == statuses
    assert list(output("heaviest_paths").items()) == sizes.most_common(10)
    assert output("daily_clients") == {day: len(seen) for day, seen in clients.items()}
    assert [r["record"] for r in loaded(Path("rejects").read_text())] == ["not an entry"]


def test_top_customers(rng):
    orders = [
        (rng.randrange(60), Decimal(rng.randrange(10**5)) / 100, rng.choice(["paid", "open"]))
        for _ in range(400)
    ]
    Path("o.csv").write_text("user,amount,status\n" + "".join("%s,%s,%s\n" % o for o in orders))
    Path("u.jsonl").write_text("".join(f'{{"id": {n}, "name": "N, {n}"}}\n' for n in range(50)))
    expected = []
    for user in range(50):
        paid = [amount for who, amount, status in orders if (who, status) == (user, "paid")]
        if len(paid) >= 3:
            expected.append([user, f"N, {user}", len(paid), round(sum(paid) / len(paid), 2)])
    expected.sort(key=lambda row: -row[3])
    job = EXAMPLES / "top_customers.py"
    done = exprser("run", job, "orders=o.csv", "users=u.jsonl", "--format", "csv")
    header, *rows = csv.reader(io.StringIO(done.stdout.removeprefix("\ufeff")))
    assert header == ["user", "name", "orders", "average"]
    assert rows == [list(map(str, row)) for row in expected[:10]]


def test_tf_idf(rng):
    documents = {f"{n}.txt": [f"w{rng.randrange(60)}" for _ in range(40 + n)] for n in range(8)}
    Path("documents").mkdir()
    for name, words in documents.items():
        Path("documents", name).write_text(", ".join(words).upper())

    def best(words):
        def score(word):
            using = sum(word in other for other in documents.values())
            return words.count(word) / len(words) * math.log(len(documents) / using), word

        return sorted(set(words), key=score, reverse=True)[:5]

    assert results("tf_idf.py", "documents") == [[n, best(w)] for n, w in documents.items()]


def test_deduplicate(rng):
    rows = [
        {
            "email": rng.choice([str.upper, " {}".format, str])(
                f"p{rng.randrange(20)}@example.org"
            ),
            "updated": f"2024-01-{rng.randint(10, 15)}",
            "note": f"row {n},\nsecond line",
        }
        for n in range(200)
    ]
    with open("contacts.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    latest = {r["email"].strip().lower(): r for r in sorted(rows, key=lambda r: r["updated"])}
    assert results("deduplicate.py", "contacts.csv") == [latest[key] for key in sorted(latest)]


def test_page_rank(rng):
    edges = [(str(rng.randrange(30)), str(rng.randrange(5, 35))) for _ in range(150)]
    Path("links.txt").write_text("# links\n" + "".join(f"{a} {b}\n" for a, b in edges))
    out_degree = Counter(page for page, _ in set(edges))
    ranks = {page: 1.0 for edge in edges for page in edge}
    for _ in range(10):
        ranks = {
            page: 0.15 + 0.85 * sum(ranks[a] / out_degree[a] for a, b in set(edges) if b == page)
            for page in ranks
        }
    found = results("page_rank.py", "links.txt")
    assert dict(found) == pytest.approx(ranks)
    assert found == sorted(found, key=lambda pair: -pair[1])


def test_sessions(rng):
    clicks = [("ann", 4000, "/c"), ("bob", 5, "/a"), ("ann", 0, "/a"), ("ann", 1800, "/b")]
    lines = [json.dumps({"user": user, "time": time, "page": page}) for user, time, page in clicks]
    Path("clicks.jsonl").write_text("\n".join(lines))
    assert results("sessions.py", "clicks.jsonl") == [
        ["ann", {"start": 0, "end": 1800, "pages": ["/a", "/b"]}],
        ["ann", {"start": 4000, "end": 4000, "pages": ["/c"]}],
        ["bob", {"start": 5, "end": 5, "pages": ["/a"]}],
    ]


def test_item_similarity(rng):
    ratings = {
        (f"u{rng.randrange(20)}", f"i{rng.randrange(9)}"): rng.randint(1, 5) for _ in range(80)
    }
    rows = "".join(f"{user},{item},{stars}\n" for (user, item), stars in ratings.items())
    Path("ratings.csv").write_text("user,item,rating\n" + rows)
    expected = {}
    for a, b in itertools.combinations(sorted({item for _, item in ratings}), 2):
        users = [user for user, item in ratings if item == a and (user, b) in ratings]
        xs, ys = ([ratings[user, item] for user in users] for item in (a, b))
        if len(users) >= 3:
            dot = sum(x * y for x, y in zip(xs, ys))
            expected[a, b] = dot / math.hypot(*xs) / math.hypot(*ys)
    found = {tuple(pair): cosine for pair, cosine in results("item_similarity.py", "ratings.csv")}
    assert expected and found == pytest.approx(expected)


def test_daily_runs_of_one_approved_payload(rng):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", EXAMPLES / "daily" / "run.sh"],
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "policy-breach" in done.stderr and "4111" not in done.stdout + done.stderr
    key, payload = Path("pepper.key").read_bytes(), Path("job.xpr").read_bytes()
    for day, totals in [("2030-01-01", {"ann": 5}), ("2030-01-02", {"ann": 2, "raj": 4})]:
        rows = Path(day, "part-00000.tsv").read_text().splitlines()
        assert rows == sorted(
            f"{hmac.new(key, f'{name}@example.org'.encode(), 'sha256').hexdigest()}\t{total}"
            for name, total in totals.items()
        )
        manifest = json.loads(Path(day, "_manifest").read_text())
        assert manifest["digest"] == digest(payload)
        assert manifest["parameters"] == {"day": day, "least": 2}
        assert sorted(signer["name"] for signer in manifest["signers"]) == ["alice", "bob"]
        assert manifest["inputs"] == {"input": ["orders.csv"]}
        assert (manifest["counts"]["records_in"], manifest["counts"]["records_out"]) == (
            5,
            len(rows),
        )
