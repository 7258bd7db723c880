import pytest

from tygel.intake.kafka.settings import KafkaSettings
from tygel.serve.home import on_server
from tygel.settings import BadSetting, Settings

SECRET = "hunter2"


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({"CLICKHOUSE": f"tcp://u:{SECRET}@127.0.0.1:9000", "LEDGER_KEY": "k"}, "TYGEL_CLICKHOUSE should be like"),
        ({"CLICKHOUSE": f"http://u:{SECRET}@127.0.0.1/a`b", "LEDGER_KEY": "k"}, "TYGEL_CLICKHOUSE should be like"),
        ({"CLICKHOUSE": f"http://u:{SECRET}@127.0.0.1"}, "needs TYGEL_LEDGER_KEY"),
        ({"CLICKHOUSE": "http://127.0.0.1", "LEDGER_KEY": "k", "CLICKHOUSE_CA_FILE": __file__}, "needs an https"),
        ({"RETENTION_DAYS": "0"}, "TYGEL_RETENTION_DAYS"),
        ({"KAFKA_PASSWORD": SECRET}, "go together"),
        ({"KAFKA_CA_FILE": __file__}, "certificates need"),
        ({"KAFKA_CA_FILE": __file__, "KAFKA_SECURITY_PROTOCOL": "SSL"}, "PEM files"),
        ({"KAFKA_TOPICS": "runs,tygel.rejected"}, "cannot hold tygel.rejected"),
        ({"KAFKA_TOPICS": "runs/all"}, "TYGEL_KAFKA_TOPICS"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(monkeypatch, env, named):
    for name, value in env.items():
        monkeypatch.setenv(f"TYGEL_{name}", value)
    with pytest.raises(BadSetting, match=named) as refusal:
        KafkaSettings.load().client_options("127.0.0.1:9092")
        on_server(Settings.load())
    assert SECRET not in str(refusal.value)
