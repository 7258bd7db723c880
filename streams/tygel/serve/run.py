"""Starts a worker and serves HTTP until it is told to stop."""

import ipaddress
import logging
import threading
from pathlib import Path

import uvicorn

from tygel.console.routes import router as console
from tygel.policy.load import load_policy, parse_policy
from tygel.serve.monitor import Monitor
from tygel.serve.secrets import own_secret
from tygel.settings import Settings
from tygel.simulate import demo as demo_fleet
from tygel.store.database import Database
from tygel.web.app import create_app


def run(policy_file: Path | None, data: Path, host: str, port: int, demo: bool) -> None:
    logging.basicConfig(level=logging.INFO)
    settings = Settings()
    policy = parse_policy(demo_fleet.POLICY) if demo and not policy_file else load_policy(policy_file)
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    key = settings.ledger_key.get_secret_value() if settings.ledger_key else own_secret(data / "ledger.key")
    on_loopback = host == "localhost" or ipaddress.ip_address(host).is_loopback
    url = settings.public_url or f"http://{host}:{port}"
    monitor = Monitor(Database.embedded(data / "clickhouse"), policy, key.encode(), url, on_loopback)
    monitor.owner_token = own_secret(data / "owner.token")
    monitor.start()
    stop = threading.Event()
    if demo:
        threading.Thread(target=demo_fleet.feed, args=(monitor.writer, stop), daemon=True).start()
    try:
        uvicorn.run(create_app(monitor, [console]), host=host, port=port, access_log=False)
    finally:
        stop.set()
        monitor.stop()
