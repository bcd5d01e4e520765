"""Over-limit and invalid imports are rejected early, and one user's uploads do not block another's."""

import asyncio
import json
import math
import zipfile
from contextlib import AsyncExitStack, aclosing

import pytest

from afterword.api.privacy.v1.account_service_pb2 import ImportAccountRequest
from afterword.api.privacy.v1.account_service_pb2_grpc import AccountServiceStub
from afterword.common.errors import DeadlineExceededError, RateLimitedError
from afterword.privacy.storage.json_records import JsonRecordReader
from services.privacy.tests.factories import build_zip

IMPORT_URL = "/v1/users/import"
SMALL_EXPORT = {"people": [{"id": "p1"}]}


def build_archive(text):
    return build_zip({"omi-export.json": text})


def repeat_element(element, count):
    return b"[" + b",".join([element] * count) + b"]"


@pytest.fixture
def parsed_records(monkeypatch):
    """Every record that the parser yields, as a measure of work that does not depend on time."""
    records = []
    iterate_records = JsonRecordReader.__iter__

    def collect_records(self):
        for record in iterate_records(self):
            records.append(record)
            yield record

    monkeypatch.setattr(JsonRecordReader, "__iter__", collect_records)
    return records


async def test_parsing_stops_at_the_batch_with_the_first_invalid_record(ana, parsed_records):
    for section in (b"people", b"conversations", b"memories", b"action_items"):
        parsed_records.clear()
        response = await ana.post(IMPORT_URL, content=b'{"%s": %s}' % (section, repeat_element(b"{}", 20_000)))

        assert response.status_code == 422 and "records 1 to 200" in response.json()["detail"]
        assert len(parsed_records) <= 201


@pytest.mark.settings(AFTERWORD_IMPORT_MAX_RECORDS="50000", AFTERWORD_IMPORT_MAX_ARCHIVE_MEMBERS="1000")
async def test_a_count_over_its_limit_is_rejected_before_any_record_is_parsed(ana, parsed_records):
    person = b'{"id":"p"}'
    wide_person = b'{"id":"p","x":%s}' % repeat_element(b"0", 900_000)
    members = {"omi-export.json": json.dumps(SMALL_EXPORT)} | {f"media/{number}": b"" for number in range(1000)}
    for content, status, expected_message in [
        (b'{"people": %s}' % repeat_element(person, 50_001), 413, "limit of 50,000 records"),
        (b'{"task_data": {"goals": %s}}' % repeat_element(person, 50_001), 413, "limit of 50,000 records"),
        (build_archive(b'{"people": %s}' % repeat_element(person, 40_000)), 413, "one record per compressed byte"),
        (build_archive(b'{"people": %s}' % repeat_element(wide_person, 3)), 413, "values per compressed byte"),
        (b'{"people": [%s, {"x": %s}]}' % (person, repeat_element(b"0", 2_100_000)), 413, "2,000,000 keys and values"),
        (b'{"people": [%s], "x": %s}' % (person, repeat_element(b"0", 2_100_000)), 413, "2,000,000 keys and values"),
        (b'{"conversations": [{"x": %s}]}' % repeat_element(b"{}", 300_000), 413, "250,000 objects and lists"),
        (b'{"conversations": [{"x": "%s"}]}' % (b"x" * 9 * 2**20), 413, "a value is longer than 8 MiB"),
        (b'{"people": [%s]}' % wide_person, 413, "limit of 200,000 keys and values"),
        (b'{"people": [{"x": %s}]}' % repeat_element(b'"%s"' % (b"x" * 2**20), 9), 413, "limit of 8 MiB"),
        (b'{%s"people": [%s]}' % (b'"x": [],' * 1001, person), 413, "limit of 1,000 keys"),
        (b'{"people": [%s], "x": %s}' % (person, b"[" * 40 + b"]" * 40), 422, "nested more than 32"),
        (b'{%s"people": [%s]}' % (b'"x": 0,' * 1001, person), 413, "limit of 1,000 keys"),
        (b'{"people": %s' % repeat_element(b'{"id":"%s"}' % (b"p" * 1000), 2000), 422, "truncated"),
        (build_zip(members, zipfile.ZIP_STORED), 413, "limit of 1,000 members"),
    ]:
        response = await ana.post(IMPORT_URL, content=content)

        assert response.status_code == status and expected_message in response.json()["detail"], (
            expected_message,
            response.text,
        )
        assert parsed_records == [], expected_message


async def test_brackets_and_escapes_inside_strings_count_toward_no_limit(ana):
    people = [{"id": f"p{number}", "name": '\\"[{,: NaN' * 20_000 + "x" * number} for number in range(12)]

    await ana.json("POST", IMPORT_URL, {"people": people})

    exported_people = (await ana.json("GET", "/v1/users/export"))["people"]
    assert {person["id"]: person for person in exported_people} == {person["id"]: person for person in people}


async def test_a_non_finite_number_becomes_null_in_an_export_and_in_an_import(cluster, ana, ben):
    values = {"name": "NaN", "score": math.nan, "range": [-math.inf, 1.5, math.inf]}
    expected = {"name": "NaN", "score": None, "range": [None, 1.5, None]}
    paths = ("users/ana", "users/ana/people/p1", "users/ana/folders/f1", "users/ana/messages/g1")
    await cluster.seed_documents(dict.fromkeys(paths, values))
    await ben.json("POST", IMPORT_URL, content=json.dumps({"people": [values | {"id": "p1"}]}))

    export = await ana.json("GET", "/v1/users/export")

    records = [export["profile"], *export["people"], *export["folders"], *export["chat_messages"]]
    records += (await ben.json("GET", "/v1/users/export"))["people"]
    assert [{name: record[name] for name in values} for record in records] == [expected] * 5


async def start_stalled_upload(cluster, user, resources):
    """Returns the response stream of an import that has been admitted and sends nothing more."""

    async def send_requests():
        yield ImportAccountRequest(owner=user.owner, chunk=b"{")
        await asyncio.Event().wait()

    responses = cluster.create_stub(AccountServiceStub).ImportAccount(send_requests())
    await resources.enter_async_context(aclosing(responses))
    await anext(responses)
    return responses


async def test_stalled_uploads_count_only_toward_their_own_users_limit(cluster, ana):
    async with AsyncExitStack() as resources:
        for uid in ("ben", "ben", "cy", "cy"):
            await start_stalled_upload(cluster, cluster.sign_in(uid), resources)
        with pytest.raises(RateLimitedError):
            await start_stalled_upload(cluster, cluster.sign_in("ben"), resources)

        assert (await ana.json("POST", IMPORT_URL, SMALL_EXPORT))["restored"] == 1


@pytest.mark.settings(AFTERWORD_IMPORT_READ_TIMEOUT_SECONDS="0.2")
async def test_a_stalled_upload_times_out_and_releases_its_slot(cluster, ana):
    async with AsyncExitStack() as resources:
        for _ in range(3):
            responses = await start_stalled_upload(cluster, ana, resources)
            with pytest.raises(DeadlineExceededError, match="upload"):
                await anext(responses)
