import subprocess

import pytest

from tests.support.clickhouse import PASSWORD, ClickHouse
from tests.support.kafka import Kafka, Topics
from tests.support.parts import program
from tests.support.ports import free_port


@pytest.fixture(scope="package")
def certificate(tmp_path_factory):
    """A self-signed one for 127.0.0.1, with its key in the same file."""
    file = tmp_path_factory.mktemp("tls") / "loopback.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=tygel-tests -keyout -"
    command = [program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    file.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    return file


@pytest.fixture(scope="package")
def secure_addresses():
    return {protocol: f"127.0.0.1:{free_port()}" for protocol in ("SSL", "SASL_SSL")}


@pytest.fixture(scope="package")
def kafka(tmp_path_factory, certificate, secure_addresses):
    """Its SSL listener asks for a client's certificate, and its SASL_SSL listener for the password of `tygel`."""
    login = "org.apache.kafka.common.security.{}LoginModule required {};".format
    properties = {
        **{f"ssl.{store}.type": "PEM" for store in ("keystore", "truststore")},
        **{f"ssl.{store}.location": certificate for store in ("keystore", "truststore")},
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login("plain.Plain", f'user_tygel="{PASSWORD}"'),
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": login("scram.Scram", ""),
        "auto.create.topics.enable": "false",
    }
    arguments = [f"--listener={protocol}://{address}" for protocol, address in secure_addresses.items()]
    arguments += [f"--set={name}={value}" for name, value in properties.items()]
    with Kafka(tmp_path_factory.mktemp("kafka"), arguments) as node:
        yield node


@pytest.fixture
def topics(kafka):
    return Topics(kafka)


@pytest.fixture(scope="package")
def front(tmp_path_factory, certificate):
    with ClickHouse(tmp_path_factory.mktemp("front"), certificate) as server:
        yield server
