"""Verification of Firebase ID tokens, against a local key server."""

import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.harness.cluster import InProcessCluster
from tests.harness.loopback import run_loopback_server

PROJECT = "demo-sign-in"
ROUTE = "/v1/action-items"
KEY, OTHER_KEY = (rsa.generate_private_key(65537, 2048) for _ in range(2))
JWK_SET = {"keys": [jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True) | {"kid": "k1", "use": "sig"}]}


def build_id_token(key=KEY, kid="k1", algorithm="RS256", **overrides):
    now = int(time.time())
    issuer = f"https://securetoken.google.com/{PROJECT}"
    claims = {"sub": "ana", "aud": PROJECT, "iss": issuer, "iat": now, "auth_time": now, "exp": now + 3600}
    return jwt.encode(claims | overrides, key and jwt.Key.load(key, algorithm), algorithm, {"kid": kid})


@pytest.fixture
def key_server():
    return {"response": (200, JWK_SET)}


@pytest.fixture
async def cluster(settings, key_server):
    with run_loopback_server(lambda _: key_server["response"]) as url:
        firebase = {"AFTERWORD_AUTH": "firebase", "GOOGLE_CLOUD_PROJECT": PROJECT, "AFTERWORD_FIREBASE_KEYS_URL": url}
        async with InProcessCluster(settings | firebase) as started:
            yield started


async def test_only_unexpired_id_tokens_of_this_project_are_accepted(cluster):
    assert (await cluster.create_client(build_id_token()).get(ROUTE)).status_code == 200
    for token in (
        build_id_token(OTHER_KEY),
        build_id_token(kid="unknown"),
        build_id_token(None, algorithm="none"),
        build_id_token("x" * 32, algorithm="HS256"),
        build_id_token(aud="demo-other"),
        build_id_token(iss="https://securetoken.google.com/demo-other"),
        build_id_token(exp=int(time.time()) - 120),
        build_id_token(sub=""),
    ):
        assert (await cluster.create_client(token).get(ROUTE)).status_code == 401
    assert (await cluster.sign_in("ana").get(ROUTE)).status_code == 401


async def test_a_failed_key_fetch_is_503_not_401(cluster, key_server):
    key_server["response"] = 500, {}
    assert (await cluster.create_client(build_id_token()).get(ROUTE)).status_code == 503


async def test_refreshing_a_token_does_not_reopen_a_wiped_account(cluster):
    await cluster.seed_documents({"account_deletions/ana": {"wipe_status": "completed"}})
    issued_at = int(time.time()) + 5
    refreshed_token = build_id_token(iat=issued_at, auth_time=issued_at - 600)
    new_sign_in_token = build_id_token(iat=issued_at, auth_time=issued_at)
    assert (await cluster.create_client(refreshed_token).get(ROUTE)).status_code == 403
    assert (await cluster.create_client(new_sign_in_token).get(ROUTE)).status_code == 200


@pytest.mark.settings(AFTERWORD_RATE_LIMITS="failed_auth=1")
async def test_an_expired_token_is_401_even_from_a_rate_limited_address(cluster):
    expired_at = int(time.time()) - 120
    tokens = [
        build_id_token(OTHER_KEY),
        build_id_token(OTHER_KEY, exp=expired_at),
        build_id_token(exp=expired_at),
        build_id_token(),
    ]
    assert [(await cluster.create_client(token).get(ROUTE)).status_code for token in tokens] == [401, 429, 401, 200]
