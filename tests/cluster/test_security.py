"""TLS, passwords and grants, against real Kafka and ClickHouse's own access control."""

import signal
from datetime import timedelta

import pytest
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion

from tests.cluster.consuming import consuming
from tests.support.clickhouse import PASSWORD, QUOTED_PASSWORD, cluster_env
from tests.support.engine import Engine
from tests.support.events import hijack, run
from tests.support.server import PATIENCE_SECONDS, eventually
from tygel.clock import wall_clock
from tygel.intake.kafka.settings import KafkaSettings
from tygel.intake.kafka.topics import KafkaUnreachable, create_missing
from tygel.settings import Settings
from tygel.store.database import Database, StoreRefused, StoreUnreachable
from tygel.store.migrate import migrate
from tygel.store.retention import expire
from tygel.store.writer import SharedWriter, Writer


@pytest.fixture
def secured(topics, certificate, secure_addresses):
    def env(protocol, **settings):
        settings |= {"security_protocol": protocol, "ca_file": certificate}
        named = {f"TYGEL_KAFKA_{name.upper()}": str(value) for name, value in settings.items()}
        return {**topics.env, "TYGEL_KAFKA": secure_addresses[protocol], **named}

    return env


@pytest.fixture
def connect(front, certificate, monkeypatch):
    # This bounds the TLS handshake too. A worker would try again.
    monkeypatch.setattr("tygel.store.database.CONNECT_SECONDS", PATIENCE_SECONDS)

    def connected(user, **settings):
        settings = {"clickhouse": front.address("tygel", user), "clickhouse_ca_file": certificate, **settings}
        return Database.configured(Settings(**settings))

    migrate(connected("worker"))
    return connected


def test_a_worker_runs_on_scram_tls_and_least_privilege_and_logs_no_password(
    serve, secured, topics, front, certificate
):
    user = UserScramCredentialUpsertion("tygel", ScramMechanism.SCRAM_SHA_512, PASSWORD)
    topics.kafka.administer(lambda admin: admin.alter_user_scram_credentials([user]))
    env = secured("SASL_SSL", sasl_mechanism="SCRAM-SHA-512", username="tygel", password=PASSWORD)
    env |= {**cluster_env(front, "tygel", user="worker"), "TYGEL_CLICKHOUSE_CA_FILE": str(certificate)}
    worker = serve(env=env)
    topics.send(run("r-1", wall_clock(), agent="secured"), hijack("r-1", wall_clock()))
    decisions = eventually(lambda: topics.read(topics.decisions), every=0.2)
    assert {decision["data"]["scope"]["agent"] for decision in decisions} == {"secured"}
    eventually(lambda: worker.counts("secured") == {"runs": 1, "injection": 1})
    assert [trigger["rule"] for trigger in worker.listed("triggers")] == ["hijacked"]

    shown = worker.http.get("/metrics").text
    worker.kill(signal.SIGTERM)
    assert (worker.process.returncode, topics.uncommitted()) == (0, 0)
    assert PASSWORD not in worker.log + shown and QUOTED_PASSWORD not in worker.log + shown


@pytest.mark.parametrize("protocol", ["SSL", "SASL_SSL"])
def test_a_client_certificate_or_a_plain_password_serves_every_client(
    monkeypatch, secured, topics, database, certificate, protocol
):
    proof = {"cert_file": certificate} if protocol == "SSL" else {"username": "tygel", "password": PASSWORD}
    migrate(database)
    writer = SharedWriter(Writer(database))
    with consuming(monkeypatch, secured(protocol, **proof), writer, alone=False) as (worker, tasks):
        tasks.start("writer", lambda _: writer.run())
        eventually(lambda: worker.joined() and worker.leads())
        topics.send(run("r-1", 0))
        eventually(lambda: database.value("SELECT count() FROM events"))
        worker.publish_decision(b"{}")
    assert topics.read(topics.decisions) == [{}]


def test_a_wrong_kafka_password_ends_the_worker_with_the_cause(monkeypatch, secured, database):
    env = secured("SASL_SSL", username="tygel", password="not-the-password")
    with consuming(monkeypatch, env, SharedWriter(Writer(database))) as (_, tasks):
        [cause] = eventually(lambda: tasks.failures)
    assert "refused Tygel" in cause and "not-the-password" not in cause


def test_a_broker_that_is_not_trusted_is_not_used(kafka, secure_addresses, certificate):
    options = KafkaSettings(security_protocol="SSL", cert_file=certificate).client_options(secure_addresses["SSL"])

    def is_refused_for_its_certificate():
        with pytest.raises(KafkaUnreachable) as failure:
            create_missing({"never": 1}, options)
        return "CERTIFICATE_VERIFY_FAILED" in str(failure.value)

    # A broker that is slow to answer is only said to be unreachable.
    eventually(is_refused_for_its_certificate)


def test_a_clickhouse_that_is_not_trusted_is_not_used(connect):
    with pytest.raises(StoreUnreachable, match="CERTIFICATE_VERIFY_FAILED"):
        connect("worker", clickhouse_ca_file=None).now()


def test_a_wrong_clickhouse_password_is_a_refusal(connect):
    with pytest.raises(StoreRefused) as refusal:
        connect("worker", clickhouse_password="not-the-password").now()
    assert "not-the-password" not in str(refusal.value)


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE ledger DELETE WHERE true",
        "ALTER TABLE ledger UPDATE data = '' WHERE true",
        "ALTER TABLE ledger DROP PARTITION ID 'all'",
        "DELETE FROM ledger WHERE true",
        "TRUNCATE TABLE ledger",
        "DROP TABLE ledger",
        "RENAME TABLE ledger TO old",
        "CREATE DATABASE another",
    ],
)
def test_a_worker_cannot_rewrite_the_ledger(connect, statement):
    with pytest.raises(StoreRefused):
        connect("worker").run(statement)


def test_a_worker_may_delete_old_data(connect):
    database, year = connect("worker"), timedelta(days=365)
    engine = Engine(database, now=-year.total_seconds())
    engine.send(run("old", engine.now, agent="old"))
    engine.look()
    expire(database, engine.now + year / 2, engine.now + year / 2)
    assert [database.value(f"SELECT count() FROM {table} WHERE agent = 'old'") for table in ("events", "runs")] == [
        0,
        0,
    ]
