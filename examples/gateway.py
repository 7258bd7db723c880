"""A gateway that tells tools whether an agent may write: `GET /writes?agent=...&model_version=...`.

It keeps the gate's answers while they are valid. A signed hook lowers them at once, and only the gate raises one.
When Tygel cannot be reached, it never answers `allow`.
"""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx
import uvicorn
from fastapi import FastAPI, HTTPException, Request
from standardwebhooks import Webhook, WebhookVerificationError

WRITES = {
    **dict.fromkeys(("offline", "adversarial_eval", "shadow", "recommend_only"), "deny"),
    "approval_every_action": "require_approval",
    **dict.fromkeys(("capped_canary", "bounded_autonomy"), "allow"),
}


@dataclass
class Answer:
    level: str
    valid_until: datetime


app = FastAPI()
tygel = httpx.AsyncClient(base_url=os.environ.get("TYGEL_URL", "http://127.0.0.1:8750"), timeout=5)
webhook = Webhook(os.environ["HOOK_SECRET"])
answers: dict[frozenset[tuple[str, str]], Answer] = {}
app.state.revoked_at_sequence = 0


def lower(*levels: str) -> str:
    return min(levels, key=list(WRITES).index)


@app.post("/hook")
async def hook(request: Request) -> None:
    try:
        message = webhook.verify(await request.body(), dict(request.headers))
    except (WebhookVerificationError, ValueError):
        raise HTTPException(401, "bad signature") from None
    if message["type"] == "autonomy.revoked":
        app.state.revoked_at_sequence = max(app.state.revoked_at_sequence, message["sequence"])
        trigger = message["data"]
        # A cap can hold more of an agent's configurations than its scope names. The gate will say which.
        for query, answer in answers.items():
            if trigger["scope"].get("agent") in (None, dict(query).get("agent")):
                answer.level, answer.valid_until = lower(answer.level, trigger["revoke_to"]), datetime.now(UTC)


@app.get("/writes")
async def writes(request: Request) -> str:
    query = frozenset(request.query_params.items())
    if query not in answers or answers[query].valid_until <= datetime.now(UTC):
        with suppress(httpx.HTTPError):
            fresh = (await tygel.get("/v1/autonomy", params=dict(query))).raise_for_status().json()
            # An answer from before the last revocation may not know of it.
            if fresh["sequence"] >= app.state.revoked_at_sequence:
                answers[query] = Answer(fresh["level"], datetime.fromisoformat(fresh["valid_until"]))
    if not (answer := answers.get(query)):
        return "deny"
    is_valid = answer.valid_until > datetime.now(UTC)
    return WRITES[answer.level if is_valid else lower(answer.level, "approval_every_action")]


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]) if sys.argv[1:] else 9000, log_level="warning")
