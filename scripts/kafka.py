"""Runs one Apache Kafka node on loopback, in the foreground, for development and tests.

It needs Java 17 or later, and Maven the first time, to fetch Kafka's jars from Maven Central.
"""

import argparse
import base64
import fcntl
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

VERSION = "4.1.1"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tygel"
JARS = CACHE / f"kafka-{VERSION}"

POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tygel</groupId><artifactId>kafka</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
JAVA_OPTIONS = [
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
]


def program(name: str, why: str) -> str:
    return shutil.which(name) or sys.exit(f"kafka.py: {name} is not installed; {why}")


def install() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if JARS.exists():
            return
        mvn = program("mvn", "Maven fetches Kafka's jars (apt install maven, or brew install maven)")
        print(f"Fetching Apache Kafka {VERSION} into {JARS}", flush=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            Path(folder, "pom.xml").write_text(POM)
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
            if subprocess.call([mvn, "--batch-mode", "--quiet", goal, "-DoutputDirectory=jars"], cwd=folder):
                sys.exit("kafka.py: Maven could not fetch Kafka")
            Path(folder, "jars").rename(JARS)


def claim(port: int) -> int:
    """Makes sure that the port is free. Port 0 finds one."""
    try:
        with socket.create_server(("127.0.0.1", port)) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        sys.exit(f"kafka.py: cannot listen on 127.0.0.1:{port}: {os.strerror(error.errno)}")


def properties(port: int, controller_port: int, data: Path, more_listeners: list[str]) -> dict[str, str]:
    controller = f"127.0.0.1:{claim(controller_port)}"
    listeners = ",".join([f"PLAINTEXT://127.0.0.1:{claim(port)}", *more_listeners])
    return {
        "process.roles": "broker,controller",
        "node.id": "1",
        "listeners": f"{listeners},CONTROLLER://{controller}",
        "advertised.listeners": listeners,
        "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,"
        + ",".join(f"{name}:{name}" for name in ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")),
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{controller}",
        "log.dirs": str(data / "log"),
        "offsets.topic.num.partitions": "1",
        "offsets.topic.replication.factor": "1",
        "transaction.state.log.num.partitions": "1",
        "transaction.state.log.replication.factor": "1",
        "transaction.state.log.min.isr": "1",
        "group.initial.rebalance.delay.ms": "0",
        "log.cleaner.dedupe.buffer.size": str(16 * 1024 * 1024),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9092)
    parser.add_argument("--controller-port", type=int, default=0, help="default: any that is free")
    parser.add_argument("--data", type=Path, help=f"where topics are kept (default: {CACHE}/kafka-data-PORT)")
    parser.add_argument("--install", action="store_true", help="only fetch the jars")
    parser.add_argument("--listener", action="append", default=[], help="one more, such as SSL://127.0.0.1:9093")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a broker property")
    options = parser.parse_args()
    install()
    if options.install:
        return
    java = [program("java", "Kafka needs Java 17 or later"), *JAVA_OPTIONS, "-cp", f"{JARS}/*"]
    data = (options.data or CACHE / f"kafka-data-{options.port}").resolve()
    data.mkdir(parents=True, exist_ok=True)
    config = data / "server.properties"
    chosen = properties(options.port, options.controller_port, data, options.listener)
    lines = [f"{name}={value}" for name, value in chosen.items()]
    config.write_text("\n".join([*lines, *options.set]) + "\n")
    if not (data / "log" / "meta.properties").exists():
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatting = [*java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", f"--config={config}"]
        if subprocess.call(formatting, stdout=subprocess.DEVNULL):
            sys.exit(f"kafka.py: could not format {data}")
    print(f"Kafka {VERSION} is starting on 127.0.0.1:{options.port}, with its data in {data}", flush=True)
    os.execv(java[0], [*java, "kafka.Kafka", str(config)])


if __name__ == "__main__":
    main()
