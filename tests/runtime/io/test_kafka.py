import json
from unittest import mock

import pytest

import plain_windows
from broker import PASSWORD, USER, running_broker
from clusters import saved
from command_line import exprser, started, wait_until
from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.io import kafka
from plain_windows import text, windowed

GROUPS = windowed(Job.jsonl(), size=10).group_by_key()
cluster = pytest.mark.cluster


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with running_broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


def messages(times, value=1):
    return text([("k", time, value) for time in times]).splitlines()


def results(broker, topic):
    return [(tuple(key), value) for key, value in map(json.loads, broker.committed(topic))]


@pytest.mark.parametrize("address", ["kafka://topic", "kafka://me:secret@127.0.0.1:1/topic"])
def test_a_malformed_address_is_refused_without_being_quoted(address):
    with pytest.raises(ExprserError) as caught:
        Job.lines().collect(address)
    assert caught.value.code == "bad-setting"
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("line", ["sasl.password: secret==", "secret==", 'password="secret";'])
def test_a_stray_line_of_settings_is_refused_without_being_quoted(tmp_path, line):
    (file := tmp_path / "kafka").write_text(f"acks=all\n{line}\n")
    with pytest.raises(ExprserError, match="line 2 of") as caught:
        kafka._properties(file)
    assert "secret" not in str(caught.value)


def test_a_stream_may_not_write_to_its_own_topic():
    with pytest.raises(ExprserError) as caught:
        Job.lines().run("kafka://127.0.0.1:1/a", "kafka://127.0.0.1:1/a", follow=True)
    assert caught.value.code == "output-is-input"


@cluster
def test_any_job_writes_to_a_topic_and_reads_it_to_its_end(broker):
    topic = broker.topic(3)
    Job.records().run([{"n": n % 7, "s": "a\nb"} for n in range(500)], topic)
    counts = Job.jsonl().map(lambda r: (r["n"], r["s"])).count_by_value().collect(topic)
    assert counts == [((n, "a\nb"), len(range(n, 500, 7))) for n in range(7)]
    assert Job.lines().count().collect(broker.topic()) == [0]


@cluster
def test_a_message_is_one_record_and_a_bad_one_is_located(broker, tmp_path):
    topic = broker.topic()
    broker.send(topic, ['{\r\n  "a": 1\n}\n', None, b"\xff", "{", '{"a": 2}'])
    assert Job.jsonl().collect(topic, rejects=tmp_path / "rejects") == [{"a": 1}, {"a": 2}]
    rejects = map(json.loads, (tmp_path / "rejects").read_text().splitlines())
    assert [(x["file"], x["line"]) for x in rejects] == [(f"{topic}[0]", 3), (f"{topic}[0]", 4)]
    broker.send(topic := broker.topic(), ['1,"a\nb"\n', '2,"c', '3,"d"', b"\xff\n\xff"])
    assert Job.lines().collect(topic, on_error="skip") == ['1,"a\nb"', '2,"c', '3,"d"']
    rows = Job.csv(header=False).collect(topic, on_error="skip")
    assert rows == [["1", "a\nb"], ["3", "d"]]


@cluster
def test_the_first_rows_settle_a_topics_csv_dialect_for_later_runs(broker, tmp_path):
    topic, rows = broker.topic(), []
    for values in [""], ["1;a", "2;b"], ["3;c,d,e", "4;f,g,h"]:
        broker.send(topic, values)
        Job.csv(header=False).run(topic, rows, checkpoint=tmp_path / "state")
    assert rows == [["1", "a"], ["2", "b"], ["3", "c,d,e"], ["4", "f,g,h"]]


@cluster
def test_the_slowest_partition_holds_the_watermark_until_it_is_idle(broker):
    topic = broker.topic(2)
    broker.send(topic, messages([1, 2, 35], "b"), partition=1)
    broker.send(topic, messages([3, 12], "a"))
    followed = GROUPS.stream(topic, follow=True)
    assert next(followed) == ((0, 10, "k"), ["a", "b", "b"])
    broker.send(topic, messages([13, 21], "a"))
    assert next(followed) == ((10, 20, "k"), ["a", "a"])
    followed.close()
    followed = GROUPS.stream(topic, follow=True, idle=2)
    assert [next(followed)[0][0] for _ in range(4)] == [0, 10, 20, 30]
    followed.close()


@cluster
@pytest.mark.parametrize("topics", [1, 2])
def test_a_backlog_is_read_in_step_however_unevenly_it_is_spread(broker, tmp_path, topics):
    """Reading the sparse side at the pace of the dense one would hold all its windows open."""
    dense, sparse = [broker.topic(2)] * 2 if topics == 1 else [broker.topic(2), broker.topic(2)]
    broker.send(dense, messages(n / 8 for n in range(32_000)), partition=0)
    broker.send(sparse, messages(range(4000), "x" * 500), partition=1)
    sources = dict(zip("ab"[:topics], [dense, sparse], strict=False))
    first, *others = (windowed(Job.jsonl(name), size=10) for name in sources)
    job = (first.union(*others) if others else first).group_by_key().map_values(len)
    (config := tmp_path / "kafka").write_text("fetch.wait.max.ms=1")
    with mock.patch.multiple(kafka, _MESSAGES=200, _MOST_HELD=400_000):
        found = job.collect(sources, memory="2M", kafka_config=config)
    assert found == [((start, start + 10, "k"), 90) for start in range(0, 4000, 10)]


@cluster
def test_kill_9_loses_and_doubles_nothing_for_readers_of_committed_messages(broker, tmp_path):
    source, sink, times = broker.topic(2), broker.topic(), []
    command = ["run", saved(GROUPS, tmp_path), source, "-o", sink]
    command += ["--checkpoint", tmp_path / "state"]
    for start in range(0, 1200, 300):
        with started(*command, "--follow") as process:
            before = len(broker.committed(sink))
            for first in start, start + 150:
                times += (sent := range(first, first + 150))
                for partition in 0, 1:
                    broker.send(source, messages(sent), partition)
                wait_until(lambda: len(broker.committed(sink)) > before, process)
    exprser(*command)
    assert results(broker, sink) == plain_windows.grouped([("k", t, 1) for t in times * 2], size=10)


class Crash(BaseException):
    pass


@cluster
@pytest.mark.parametrize("moment", ["before", "during", "after"])
def test_a_crash_around_a_transaction_loses_and_doubles_nothing(broker, tmp_path, moment):
    source, sink = broker.topic(), broker.topic()
    broker.send(source, messages([1, 2, 11]))
    transact = kafka.Writer.transact

    def crash(writer, number, lines):
        if moment == "during":
            writer._client.begin_transaction()
            writer.send(lines)
            writer.flush()
        elif moment == "after":
            transact(writer, number, lines)
        raise Crash

    with mock.patch.object(kafka.Writer, "transact", crash), pytest.raises(Crash):
        GROUPS.run(source, sink, checkpoint=tmp_path / "state")
    GROUPS.run(source, sink, checkpoint=tmp_path / "state")
    assert results(broker, sink) == [((0, 10, "k"), [1, 1]), ((10, 20, "k"), [1])]
    assert Job.jsonl().count().collect(sink) == [2]


@cluster
def test_messages_that_expired_unread_are_an_error(broker, tmp_path):
    from confluent_kafka import TopicPartition
    from confluent_kafka.admin import AdminClient

    topic, job = broker.topic(), Job.lines()
    broker.send(topic, ["a"])
    job.run(topic, [], checkpoint=tmp_path / "state")
    broker.send(topic, ["b", "c"])
    admin = AdminClient({"bootstrap.servers": broker.address})
    [deleted] = admin.delete_records([TopicPartition(topic.rpartition("/")[2], 0, 2)]).values()
    deleted.result(60)
    with pytest.raises(ExprserError, match="no longer has offset 1"):
        job.run(topic, [], checkpoint=tmp_path / "state")


@cluster
def test_the_clients_settings_come_from_a_file(broker, tmp_path):
    topic, file = broker.topic().replace(broker.address, broker.login_address), tmp_path / "kafka"
    login = (
        f"# Mine\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username={USER}\n"
    )
    file.write_text(f"{login}sasl.password = {PASSWORD}\n")
    Job.lines().run(["a"], topic, format="tsv", kafka_config=file)
    assert Job.lines().collect(topic, kafka_config=file) == ["a"]
    for line, cause in [
        ("sasl.password=not-it\ndebug=all", "uthentication"),
        ("no.such=not-it", "no.such"),
        ("security.protocol=SSL sasl.password=not-it", "Invalid value"),
    ]:
        file.write_text(login + line)
        done = exprser("run", saved(Job.lines(), tmp_path), topic, "--kafka-config", file, code=1)
        assert cause in done.stderr
        assert "not-it" not in done.stderr


@cluster
def test_a_missing_topic_is_an_error(broker):
    with pytest.raises(ExprserError, match="Unknown topic"):
        Job.lines().collect(f"kafka://{broker.address}/missing")
