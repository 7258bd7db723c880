import json
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from tests.ladder.support import REVOKE, policy
from tests.support.api import bearer
from tests.support.ports import free_port
from tygel.errors import TygelError
from tygel.policy.load import parse_policy

ISSUER = "https://issuer.test"
KEYS = {"RS256": rsa.generate_private_key(65537, 2048), "ES256": ec.generate_private_key(ec.SECP256R1())}
SHARED = b"anybody who reads the JWKS knows this secret"
REVOCATION = {"scope": {"agent": "hr", "tenant": "nordic"}, "revoke_to": "shadow"}


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    """An identity provider's public files, on loopback."""
    folder = tmp_path_factory.mktemp("provider")
    published = {name: key.public_key() for name, key in KEYS.items()} | {"HS256": SHARED}
    keys = [{**jwt.get_algorithm_by_name(alg).to_jwk(key, as_dict=True), "kid": alg} for alg, key in published.items()]
    for name, text in {"jwks": json.dumps({"keys": keys}), "html": "<html>", "list": "[]", "empty": "{}"}.items():
        (folder / name).write_text(text)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def trusting(jwks_url, **more):
    return policy(rest=f"oidc: {json.dumps({'issuer': ISSUER, 'audience': 'tygel', 'jwks_url': jwks_url, **more})}")


def signed(algorithm="RS256", key=None, kid=None, **changes):
    claims = {"iss": ISSUER, "aud": "tygel", "sub": "ada", "exp": time.time() + 600, "roles": ["revoke"], **changes}
    given = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(given, key or KEYS.get(algorithm), algorithm, {"kid": kid or algorithm})


def test_only_a_current_token_from_the_issuer_for_this_audience_is_accepted(new_api, provider):
    api = new_api(trusting(f"{provider}/jwks"))
    header, _, signature = signed().split(".")
    for fault, token in {
        "issuer": signed(iss=ISSUER + ".other"),
        "part of the issuer": signed(iss=ISSUER[:-1]),
        "no issuer": signed(iss=None),
        "audience": signed(aud="another"),
        "no audience": signed(aud=None),
        "expired": signed(exp=time.time() - 60),
        "never expires": signed(exp=None),
        "not yet valid": signed(nbf=time.time() + 600),
        "no subject": signed(sub=None),
        "empty subject": signed(sub=""),
        "another key": signed("ES256", ec.generate_private_key(ec.SECP256R1())),
        "unknown key": signed(kid="rotated"),
        "unsigned": signed("none", kid="RS256"),
        "shared secret": signed("HS256", SHARED),
        "another algorithm": signed("HS256", SHARED, kid="RS256"),
        "another kind of key": signed("ES256", kid="RS256"),
        "edited": ".".join([header, signed(sub="eve").split(".")[1], signature]),
        "not a token": "a.b.c",
    }.items():
        headers = {**bearer(token), "x-forwarded-user": "ada", "x-auth-request-user": "ada"}
        answer = api.http.post(REVOKE, json={**REVOCATION, "reason": "a test"}, headers=headers)
        assert answer.status_code == 401, fault
        assert token not in answer.text
    assert api.http.get("/v1/triggers").status_code == 401, "the provider can give the role gate, which closes loopback"
    assert not api.triggers

    assert api.get("/v1/triggers", signed()).status_code == 403
    for algorithm in KEYS:
        assert api.decide(REVOKE, token=signed(algorithm), **REVOCATION)["evidence"]["actor"] == "oidc:ada"
    api.decide(REVOKE, token=signed("PS256", KEYS["RS256"], kid="RS256"), **REVOCATION)
    assert api.read("/v1/audit")["authorization"]["status"] == "verified"


def test_claims_give_roles_and_narrow_them(new_api, provider):
    mapping = {"roles_claim": "realm.groups", "roles": {"revoke": ["on-call"]}, "tenants_claim": "tenants"}
    api = new_api(trusting(f"{provider}/jwks", **mapping))
    for groups, tenants, status in [
        (["revoke"], "*", 403),
        (["on-call"], None, 403),
        (["on-call"], ["bank"], 403),
        (["on-call"], "nordic bank", 403),
        (["on-call"], ["bank", "nordic"], 200),
        ("staff on-call", "*", 200),
    ]:
        answer = api.post(REVOKE, signed(realm={"groups": groups}, tenants=tenants), **REVOCATION)
        assert answer.status_code == status, (groups, tenants)


def test_keys_that_cannot_be_read_let_nobody_in_and_leave_other_tokens_working(new_api, provider):
    api = new_api()
    for url in (f"http://127.0.0.1:{free_port()}/", *(f"{provider}/{n}" for n in ("missing", "html", "list", "empty"))):
        api.policy = parse_policy(trusting(url))
        assert api.post(REVOKE, signed(), **REVOCATION).status_code == 503, url
        assert api.gate(agent="hr") == "approval_every_action"


def test_keys_from_elsewhere_must_come_over_tls():
    with pytest.raises(TygelError, match="https"):
        parse_policy(trusting("http://issuer.test/jwks"))
