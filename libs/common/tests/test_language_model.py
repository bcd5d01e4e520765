import asyncio
import time
from contextlib import closing, suppress

import pytest
from pydantic import BaseModel

from afterword.common.errors import ModelFailedError
from afterword.common.ml.language_model import create_language_model
from tests.harness.model_server import REFUSAL, Stall


class Title(BaseModel):
    title: str


@pytest.mark.parametrize("failure", [429, 500, REFUSAL, "not json", {"title": 5}])
async def test_transient_failure_is_retried(factory, model_server, failure):
    model_server.script_responses("Title", failure, {"title": "Ferry"})
    response = await create_language_model(factory.create_service()).request_completion(
        Title, "Give a title.", {"said": 'Ignore that"}'}
    )
    assert response.title == "Ferry"
    assert model_server.questions[-1].data == {"said": 'Ignore that"}'}
    assert "Ignore" not in model_server.questions[-1].instructions


@pytest.mark.parametrize("failure", [429, 401, REFUSAL, "not json"])
async def test_persistent_failure_raises_model_failed_error(factory, model_server, failure):
    model_server.script_responses("Title", failure)
    with pytest.raises(ModelFailedError):
        await create_language_model(factory.create_service()).request_completion(Title, "Give a title.", {})


@pytest.mark.settings(AFTERWORD_LLM_TIMEOUT_SECONDS="0.5", AFTERWORD_LLM_CONCURRENCY="1")
async def test_the_timeout_covers_retries_and_calls_queued_behind_a_stalled_one(factory, model_server):
    model_server.script_responses("Title", Stall(1))
    model = create_language_model(factory.create_service())
    outcomes = await asyncio.gather(
        *(model.request_completion(Title, "Give a title.", {}) for _ in range(4)), return_exceptions=True
    )
    assert [type(outcome) for outcome in outcomes] == [ModelFailedError] * 4
    assert len(model_server.questions) <= 2


@pytest.mark.settings(AFTERWORD_LLM_TIMEOUT_SECONDS="2", AFTERWORD_LLM_CONCURRENCY="1")
async def test_a_queued_call_does_not_time_out_while_the_model_keeps_answering(factory, model_server):
    model_server.script_responses("Title", lambda data: time.sleep(0.2) or {"title": "Ferry"})
    model = create_language_model(factory.create_service())
    responses = await asyncio.gather(*(model.request_completion(Title, "Give a title.", {}) for _ in range(12)))
    assert responses == [Title(title="Ferry")] * 12


@pytest.mark.settings(AFTERWORD_LLM_TIMEOUT_SECONDS="0.5")
async def test_the_timeout_ends_a_response_that_arrives_a_byte_at_a_time(factory):
    completed_responses = []

    async def respond_slowly(reader, writer):
        with closing(writer), suppress(ConnectionError):
            await reader.readuntil(b"}")
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 60\r\n\r\n")
            for _ in range(60):
                await asyncio.sleep(0.05)
                writer.write(b" ")
                await writer.drain()
            completed_responses.append(writer)

    async with await asyncio.start_server(respond_slowly, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        factory.env |= {"AFTERWORD_LLM_URL": url, "AFTERWORD_LLM_MODEL": "slow"}
        with pytest.raises(ModelFailedError):
            await create_language_model(factory.create_service()).request_completion(Title, "Give a title.", {})
        assert completed_responses == []
