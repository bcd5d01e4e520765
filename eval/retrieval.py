"""Evidence recall@10 on a LoCoMo file, through REST: `python -m eval.retrieval locomo10.json`.

LoCoMo is by Maharana et al., Snap Research (CC BY-NC 4.0), who annotated its questions and evidence; its observations
were written by a model. Recall is the mean share of a question's evidence turns found in the top ten, over
categories 1 to 4.
"""

import asyncio
import json
import re
from datetime import UTC, datetime
from statistics import fmean
from urllib.parse import urlencode

import click

from bench.measurement import RestClient, issue_token, print_table, run_server, wait_until_cpu_idle


def parse_turn_ids(value):
    """Return the `(session, turn)` pairs in `value`. Accepts the malformed `D8:6; D9:17`, `D:11:26` and `D30:05`."""
    return {(int(session), int(turn)) for session, turn in re.findall(r"D:?(\d+):(\d+)", str(value))}


def store_observations(client, sample):
    """Create a memory for each observation. Return the evidence turns of each memory id."""
    observations = [
        observation
        for session in sample["observation"].values()
        for by_speaker in session.values()
        for observation in by_speaker
    ]
    evidence = {}
    for text, *turns in observations:
        memory_id = client.request_json("POST", "/v3/memories", {"content": text})["id"]
        evidence.setdefault(memory_id, set()).update(parse_turn_ids(turns))
    return evidence


def store_sessions(client, sample):
    """Create a conversation for each session. Return the turn of each `(conversation id, segment start)`."""
    dialogue = sample["conversation"]
    evidence = {}
    for name in filter(re.compile(r"session_\d+").fullmatch, dialogue):
        segments = [
            {
                "text": turn["text"] + (f" [photo: {turn['blip_caption']}]" if turn.get("blip_caption") else ""),
                "speaker": f"SPEAKER_0{int(turn['speaker'] == dialogue['speaker_b'])}",
                "speaker_name": turn["speaker"],
                "start": index * 10,
                "end": index * 10 + 9,
            }
            for index, turn in enumerate(dialogue[name])
        ]
        started_at = datetime.strptime(dialogue[f"{name}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        body = {"transcript_segments": segments, "started_at": started_at.isoformat()}
        created = client.request_json("POST", "/v1/conversations/from-segments", body)
        evidence |= {
            (created["id"], index * 10): parse_turn_ids(turn["dia_id"]) for index, turn in enumerate(dialogue[name])
        }
    return evidence


def compute_recalls(client, sample, memories, turns):
    """Yield the recall of memory search and of transcript search for each question."""
    known_turns = set().union(*turns.values())
    for question in sample["qa"]:
        if question["category"] > 4:
            continue
        if expected := parse_turn_ids(question["evidence"]) & known_turns:
            query = urlencode({"query": question["question"], "limit": 10})
            items = client.request_json("GET", f"/memory/vector/search?{query}")["items"]
            segments = client.request_json("GET", f"/v1/transcripts/search?{query}")["segments"]
            memory_hits = set().union(*(memories[item["memory_id"]] for item in items))
            segment_hits = set().union(*(turns[segment["conversation_id"], segment["start"]] for segment in segments))
            yield len(expected & memory_hits) / len(expected), len(expected & segment_hits) / len(expected)


async def evaluate_samples(samples):
    scores = []
    async with run_server() as (cluster, _):
        for sample in samples:
            client = RestClient(cluster.url, issue_token(sample["sample_id"]))
            memories = store_observations(client, sample)
            turns = store_sessions(client, sample)
            await wait_until_cpu_idle(cluster.processes["up"].pid)
            scores += compute_recalls(client, sample, memories, turns)
    row = [len(samples), len(scores), *(f"{fmean(column):.3f}" for column in zip(*scores, strict=True))]
    print_table("Evidence recall@10 on LoCoMo", ["Conversations", "Questions", "Observations", "Raw turns"], [row])


@click.command()
@click.argument("locomo", type=click.File("rb"))
def main(locomo):
    """Measure retrieval on the conversations of a LoCoMo file."""
    asyncio.run(evaluate_samples(json.load(locomo)))


if __name__ == "__main__":
    main()
