"""Validates that chat blocks refer to entities that the owner can open."""

import asyncio

from afterword.api.conversations.v1.source_service_pb2 import SOURCE_STATE_LIVE, Source
from afterword.api.tasks.v1 import chat_first_pb2 as pb
from afterword.api.tasks.v1 import chat_first_service_pb2 as rpc
from afterword.common.accounts.transaction import Account
from afterword.common.codec import rest_codec
from afterword.common.hashing import compute_hashed_id, encode_canonical_json
from afterword.tasks.app.planning.chat_access import get_chat_generation
from afterword.tasks.app.planning.dependencies import PlanningDependencies
from afterword.tasks.clients.service_clients import suppress_failure
from afterword.tasks.domain.messages import replace_fields
from afterword.tasks.storage import action_items
from afterword.tasks.storage.planning import goals

BLOCK_ID_LENGTH = len("cfb_") + 24


def is_linkable(source: Source) -> bool:
    """The desktop app opens only conversations that an Omi device captured."""
    is_hidden = source.discarded or source.is_locked
    return source.state == SOURCE_STATE_LIVE and source.capture_source == "omi" and not is_hidden


async def validate_blocks(
    dependencies: PlanningDependencies, request: rpc.ValidateBlocksRequest
) -> rpc.ValidateBlocksResponse:
    """A rejection is a verdict code, not an error. Accepted blocks get ids that derive from their content."""
    account = await dependencies.accounts.open_account(request.owner)
    generation = await get_chat_generation(account, request.owner_fence)
    if generation is None:
        return rpc.ValidateBlocksResponse(code=rpc.BLOCK_VERDICT_CAPABILITY_UNAVAILABLE)
    if request.control_generation != generation:
        return rpc.ValidateBlocksResponse(code=rpc.BLOCK_VERDICT_GENERATION_MISMATCH)
    if not all(await asyncio.gather(*(_is_target_available(dependencies, account, block) for block in request.blocks))):
        return rpc.ValidateBlocksResponse(code=rpc.BLOCK_VERDICT_ENTITY_UNAVAILABLE)
    contents = [encode_canonical_json(rest_codec.encode(replace_fields(block, id=None))) for block in request.blocks]
    if len(set(contents)) < len(contents):
        return rpc.ValidateBlocksResponse(code=rpc.BLOCK_VERDICT_INVALID_REQUEST)
    blocks = [
        replace_fields(block, id=compute_hashed_id("cfb", account.uid, generation, content)[:BLOCK_ID_LENGTH])
        for block, content in zip(request.blocks, contents, strict=True)
    ]
    return rpc.ValidateBlocksResponse(accepted=True, code=rpc.BLOCK_VERDICT_ACCEPTED, blocks=blocks)


async def _is_target_available(dependencies: PlanningDependencies, account: Account, block: pb.ChatBlock) -> bool:
    if block.type == "memoryLink":
        return await dependencies.clients.can_read_memory(account.owner, block.memory_id)
    target = _get_target(block)
    if target.kind == pb.CHAT_SUBJECT_KIND_TASK:
        task = await action_items.get_action_item(account, target.id)
        return task is not None and not task.is_locked and not task.deleted
    if target.kind == pb.CHAT_SUBJECT_KIND_GOAL:
        return await goals.get_goal(account, target.id) is not None
    if target.kind == pb.CHAT_SUBJECT_KIND_CAPTURE:
        source = await suppress_failure(dependencies.clients.get_source(account.owner, target.id))
        return source is not None and is_linkable(source)
    return False


def _get_target(block: pb.ChatBlock) -> pb.ChatSubject:
    match block.type:
        case "taskCard":
            return pb.ChatSubject(kind=pb.CHAT_SUBJECT_KIND_TASK, id=block.task_id)
        case "goalLink":
            return pb.ChatSubject(kind=pb.CHAT_SUBJECT_KIND_GOAL, id=block.goal_id)
        case "captureLink":
            return pb.ChatSubject(kind=pb.CHAT_SUBJECT_KIND_CAPTURE, id=block.conversation_id)
        case _:
            return block.subject
