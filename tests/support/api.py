"""The HTTP API over an `Engine`, in this process."""

from concurrent.futures import Future

from fastapi.testclient import TestClient

from tests.support.engine import Engine
from tygel.console.routes import router as console
from tygel.store.aliases import ServedModels
from tygel.store.writer import Writer
from tygel.web.app import create_app

OWNER_TOKEN = "the-owner-token"
URL = "http://127.0.0.1:8750"


def bearer(token):
    return {"authorization": f"Bearer {token}"}


class _Writer(Writer):
    def submit(self, events):
        """As the monitor's shared writer does, but without a thread."""
        written = Future()
        written.set_result(self.write(events) if len(events) else None)
        return written


class Api(Engine):
    """Stands in for the running monitor as the routes' services. Time moves, and the judge looks, when told to."""

    public_url = URL
    owner_token = OWNER_TOKEN

    def __init__(self, database, policy="", now=0, on_loopback=True):
        super().__init__(database, policy, now)
        self.on_loopback = on_loopback
        self.is_stalled = False
        self.app = create_app(self, [console])
        self.http = TestClient(self.app, URL, follow_redirects=False)

    def restart(self, policy=None):
        super().restart(policy)
        self.served_models = ServedModels(self.database)
        self.writer = _Writer(self.database, lambda: self.now)

    def stalled(self):
        return self.is_stalled

    def broken(self):
        return []

    def unready(self):
        return []

    def warnings(self):
        return []

    def look(self, now=None):
        super().look(now)
        self.served_models.refresh()

    def get(self, path, token=OWNER_TOKEN, **query):
        return self.http.get(path, params=query, headers=bearer(token))

    def read(self, path, token=OWNER_TOKEN, **query):
        answer = self.get(path, token, **query)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def post(self, path, token=OWNER_TOKEN, **body):
        return self.http.post(path, json={"reason": "a test", **body}, headers=bearer(token))

    def decide(self, path, **body):
        answer = self.post(path, **body)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def refused(self, path, **body):
        """What the refusal says is missing, as one text."""
        answer = self.post(path, **body)
        assert answer.status_code == 409, answer.text
        return answer.json()["detail"]

    def gate(self, **query):
        return self.read("/v1/autonomy", **query)["level"]
