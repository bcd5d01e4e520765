"""Removes a deleted task's text from planning rows, inside the transaction that deletes the task."""

from collections.abc import Collection, Iterable, Mapping

from afterword.api.tasks.v1.workstream_pb2 import Workstream
from afterword.common.accounts.idempotency import MUTATION_RECEIPTS
from afterword.common.accounts.transaction import AccountTransaction
from afterword.common.hashing import compute_hashed_id
from afterword.common.lenient_decoding import decode_leniently
from afterword.common.store import DELETE, Document, Row, build_collection_query
from afterword.tasks.domain.erasure import ERASED_TEXT, erase_quotes
from afterword.tasks.domain.planning.workstreams import find_copied_fields
from afterword.tasks.storage import tombstones
from afterword.tasks.storage.planning import attention, chat, recurrence, workstreams
from afterword.tasks.storage.queries import get_rows_among, scan_rows_among

type Descriptions = Mapping[str, Collection[str]]
"""Every known description of each deleted task, by task id."""

_CARD_TEXT_FIELDS = ("headline", "why_now", "recommended_action", "alternative_action", "evidence_preview")
_QUESTION_SOURCES = ("agent_judgment", "deferral_reraise")
_OPENER_SOURCES = ("daily_opener", "cold_start_rich")


async def erase_cards(tx: AccountTransaction, subject_ids: Iterable[str]) -> None:
    """Erase the text of the interventions for `subject_ids`. The rows remain, so feedback on them is still accepted."""
    rows = await get_rows_among(tx, attention.INTERVENTIONS_BY_SUBJECTS, subject_ids)
    for row in rows:
        tx.update(row.path, {name: ERASED_TEXT for name in _CARD_TEXT_FIELDS if name in row.data})
    # A task's dedupe key is an unkeyed hash of its description. A Candidate's is derived from its id.
    task_rows = [row for row in rows if row.data.get("subject_kind") == "task"]
    intervention_ids = [row.id for row in task_rows]
    for row in [*task_rows, *await get_rows_among(tx, attention.FEEDBACK_BY_INTERVENTIONS, intervention_ids)]:
        tx.update(row.path, {"dedupe_key": compute_hashed_id("deleted", row.data.get("subject_id"))})
    for row in task_rows:
        tx.update(row.path, {"_request_hash": DELETE})
    for row in await get_rows_among(tx, attention.OVERRIDES_BY_INTERVENTIONS, intervention_ids):
        tombstones.delete_with_tombstone(tx, row.path)
    await _delete_projections(tx, {row.id for row in rows})


async def delete_task_questions(tx: AccountTransaction, task_ids: Collection[str]) -> None:
    """Delete the Chat-first questions about `task_ids`. The subject is not indexed, so this scans every question."""
    _delete_rows_by_subject(tx, await _scan_questions(tx), "task", task_ids)


async def delete_captured_task_questions(tx: AccountTransaction, task_id: str, conversation_id: str) -> None:
    """Like `delete_task_questions`, but reads only the questions that are linked to `conversation_id`."""
    indexes = (chat.INTENTS_BY_CONVERSATION, chat.DEFERRALS_BY_CONVERSATION)
    rows = [row for index in indexes for row in await tx.scan(index.build_query(tx.root, conversation_id))]
    _delete_rows_by_subject(tx, rows, "task", [task_id])


async def delete_goal_prompts(tx: AccountTransaction, goal_id: str) -> None:
    """Delete the Chat-first questions about a goal, and its openers that have not been delivered."""
    openers = await scan_rows_among(tx, chat.INTENTS_BY_SOURCES, _OPENER_SOURCES, fields=("subject", "delivery_state"))
    undelivered = [row for row in openers if row.data.get("delivery_state") != "delivered"]
    _delete_rows_by_subject(tx, [*await _scan_questions(tx), *undelivered], "goal", [goal_id])


async def erase_recurrence_signals(tx: AccountTransaction, description: str) -> None:
    """Erase the text of the inbox rows whose signal proposed `description` as its anchor task."""
    for row in await tx.scan(build_collection_query(tx.root, recurrence.INBOX.name)):
        signal = row.data.get("signal")
        if isinstance(signal, dict) and signal.get("anchor_task_description") == description:
            erased_fields = _erase_field_quotes(
                signal, ("title", "objective", "anchor_task_description"), [description]
            )
            tx.update(row.path, {"signal": signal | erased_fields})


async def erase_workstream_copies(
    tx: AccountTransaction, descriptions: Descriptions, workstream_ids: Mapping[str, str]
) -> None:
    """Erase the tasks' text from workstreams that they opened or belong to. `workstream_ids` is by task id."""
    links = {(workstream_id, task_id) for task_id, workstream_id in workstream_ids.items() if workstream_id}
    for row in await scan_rows_among(
        tx, workstreams.WORKSTREAMS_BY_SOURCE_TASKS, descriptions, fields=("source_task_id",)
    ):
        links.add((row.id, row.data["source_task_id"]))
    if not links:
        return
    receipts = await tx.scan(build_collection_query(tx.root, MUTATION_RECEIPTS, fields=("result",)))
    for workstream_id, task_id in sorted(links):
        await _erase_workstream(tx, workstream_id, task_id, descriptions[task_id])
        paths = [row.path for row in receipts if row.data.get("result", {}).get("workstream_id") == workstream_id]
        for row in filter(None, await tx.get_many(paths)):
            result = row.data["result"]
            erased_fields = _erase_copied_fields(result, task_id, descriptions[task_id])
            erased_fields |= _erase_journal_entry(result, descriptions[task_id])
            if erased_fields:
                tx.update(row.path, {"result": result | erased_fields})


async def _erase_workstream(
    tx: AccountTransaction, workstream_id: str, task_id: str, descriptions: Collection[str]
) -> None:
    if (workstream := await tx.get(workstreams.WORKSTREAMS.build_path(tx, workstream_id))) is None:
        return
    if erased_fields := _erase_copied_fields(workstream.data, task_id, descriptions):
        tx.update(workstream.path, erased_fields)
    if "title" in erased_fields:
        cards = await get_rows_among(tx, attention.INTERVENTIONS_BY_WORKSTREAMS, [workstream_id])
        for card in cards:
            field_names = (*_CARD_TEXT_FIELDS, "goal_or_workstream_label")
            tx.update(card.path, _erase_field_quotes(card.data, field_names, [workstream.data["title"]]))
        await _delete_projections(tx, {card.id for card in cards})
    for collection in (workstreams.EVENTS, workstreams.CHECKPOINTS):
        entries = await tx.scan(build_collection_query(workstream.path, collection.name))
        quoting_paths = [entry.path for entry in entries if _erase_journal_entry(entry.data, descriptions)]
        for entry in filter(None, await tx.get_many(quoting_paths)):
            tx.update(entry.path, _erase_journal_entry(entry.data, descriptions))


def _erase_copied_fields(data: Document, task_id: str, descriptions: Collection[str]) -> Document:
    """Return the changes to a stored workstream. Text that the owner wrote stays."""
    workstream = decode_leniently(Workstream, data)
    if workstream.source_task_id not in ("", task_id):
        return {}
    field_names = {name for description in descriptions for name in find_copied_fields(workstream, description)}
    if workstream.source_task_id:
        field_names.update(workstream.borrowed_fields)
    return dict.fromkeys(field_names, ERASED_TEXT)


def _erase_journal_entry(data: Document, descriptions: Collection[str]) -> Document:
    """Return the changes to a stored event or checkpoint. The owner's own notes stay."""
    is_owner_note = data.get("kind") == "user_note"
    return {} if is_owner_note else _erase_field_quotes(data, ("summary", "context_summary"), descriptions)


def _erase_field_quotes(data: Document, field_names: Iterable[str], descriptions: Collection[str]) -> Document:
    """Return the fields among `field_names` that change."""
    texts = {name: text for name in field_names if isinstance(text := data.get(name), str)}
    erased_texts = {name: erase_quotes(text, descriptions) for name, text in texts.items()}
    return {name: erased_text for name, erased_text in erased_texts.items() if erased_text != texts[name]}


async def _delete_projections(tx: AccountTransaction, intervention_ids: set[str]) -> None:
    """Delete the projections and evaluations that contain one of `intervention_ids`. The next request rebuilds them."""
    if not intervention_ids:
        return
    for collection in (attention.PROJECTIONS, attention.EVALUATIONS):
        for row in await tx.scan(
            build_collection_query(tx.root, collection.name, fields=("projection", "recommendations"))
        ):
            cards = (row.data.get("projection") or row.data).get("recommendations") or ()
            if any(card.get("intervention_id") in intervention_ids for card in cards):
                tx.delete(row.path)


async def _scan_questions(tx: AccountTransaction) -> list[Row]:
    intents = await scan_rows_among(tx, chat.INTENTS_BY_SOURCES, _QUESTION_SOURCES, fields=("subject",))
    return [*intents, *await tx.scan(build_collection_query(tx.root, chat.DEFERRALS.name, fields=("subject",)))]


def _delete_rows_by_subject(
    tx: AccountTransaction, rows: Iterable[Row], subject_kind: str, subject_ids: Collection[str]
) -> None:
    for row in rows:
        subject = row.data.get("subject")
        if isinstance(subject, dict) and subject.get("kind") == subject_kind and subject.get("id") in subject_ids:
            tombstones.delete_with_tombstone(tx, row.path)
