"""A real Kafka broker: one node, on loopback, with a plain listener and one that needs a login."""

import socket
import subprocess
import time
import uuid
from contextlib import contextmanager
from typing import NamedTuple

from clusters import QUICK_JVM, classpath

USER, PASSWORD = "reader", "a made-up password"
_SETTINGS = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{2}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://127.0.0.1:{0},SASL_PLAINTEXT://127.0.0.1:{1},CONTROLLER://127.0.0.1:{2}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,\\
  CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=\\
  org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
log.dirs={folder}/data
log.cleaner.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
"""


class Broker(NamedTuple):
    address: str
    login_address: str

    def topic(self, partitions=1):
        """The address of a new topic."""
        from confluent_kafka.admin import AdminClient, NewTopic

        name, admin = uuid.uuid4().hex, AdminClient({"bootstrap.servers": self.address})
        admin.create_topics([NewTopic(name, partitions)])[name].result(60)
        while not admin.list_topics(timeout=60).topics.get(name):
            time.sleep(0.05)
        return f"kafka://{self.address}/{name}"

    def send(self, topic, values, partition=0):
        from confluent_kafka import Producer

        producer = Producer({"bootstrap.servers": self.address, "enable.idempotence": True})
        for value in values:
            producer.produce(topic.rpartition("/")[2], value, partition=partition)
        assert producer.flush(60) == 0

    def committed(self, topic):
        """The values in a topic's first partition, as a reader of committed messages sees them."""
        from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

        settings = {"bootstrap.servers": self.address, "group.id": "tests", "fetch.wait.max.ms": 10}
        settings |= {"enable.partition.eof": True, "enable.auto.commit": False}
        consumer, values = Consumer(settings | {"isolation.level": "read_committed"}), []
        consumer.assign([TopicPartition(topic.rpartition("/")[2], 0, OFFSET_BEGINNING)])
        while not (message := consumer.poll(60)).error():
            values.append(message.value())
        consumer.close()
        return values


@contextmanager
def running_broker(folder):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
    ports = [each.getsockname()[1] for each in sockets]
    file = folder / "server.properties"
    file.write_text(_SETTINGS.format(*ports, folder=folder, user=USER, password=PASSWORD))
    java = ["java", "-Xmx256m", *QUICK_JVM.split(), "-cp", classpath("kafka-pom.xml")]
    storage = ["kafka.tools.StorageTool", "format", "-t", "A" * 21 + "g", "-c", file]
    subprocess.run([*java, *storage], check=True, timeout=300)
    for each in sockets:
        each.close()
    with subprocess.Popen([*java, "kafka.Kafka", file]) as process:
        try:
            while True:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", ports[0])) == 0:
                        break
                assert process.poll() is None, "the broker did not start"
                time.sleep(0.2)
            yield Broker(*(f"127.0.0.1:{port}" for port in ports[:2]))
        finally:
            process.kill()
