"""A conversation that yields one memory and one task, both containing a given word."""


def build_conversation(word="Basque", **fields):
    turns = [
        (True, "Good morning, it is nice to see you again after such a long time."),
        (False, "Good morning. How was the trip to the market and what did you find there?"),
        (True, f"I own a {word} guitar."),
        (True, f"Remind me to buy a {word} dictionary."),
    ]
    segments = [
        {
            "text": text,
            "is_user": is_user,
            "speaker": f"SPEAKER_0{int(not is_user)}",
            "start": 6 * index,
            "end": 6 * index + 5,
        }
        for index, (is_user, text) in enumerate(turns)
    ]
    return {"transcript_segments": segments, **fields}


async def has_memory_and_task(user, word="Basque"):
    """Whether `user` has both a memory and a task that contain `word`."""
    return all([word in (await user.get(url)).text for url in ("/v3/memories", "/v1/action-items")])
