"""Builds the extractor for an evaluation, from the same settings as the conversations service."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import click

from afterword.common.ml.embedder import get_embedder
from afterword.common.ml.language_model import create_language_model
from afterword.conversations.extraction import ConversationExtractor, create_extractor


@dataclass(frozen=True)
class _ResourceOwner:
    env: Mapping[str, str]
    resources: AsyncExitStack


@asynccontextmanager
async def open_extractor(env: Mapping[str, str]) -> AsyncIterator[ConversationExtractor]:
    """Wait for the embedding model first, since the service's extractor does not."""
    if not await get_embedder(env).wait_for_model():
        click.echo("The embedding model is unavailable, so these figures are for the rules alone.", err=True)
    async with AsyncExitStack() as resources:
        yield create_extractor(env, create_language_model(_ResourceOwner(env, resources)))
