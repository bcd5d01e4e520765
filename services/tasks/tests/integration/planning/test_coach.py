from services.tasks.tests.factories import create_task
from services.tasks.tests.integration.planning.factories import GOALS_URL, create_goal, format_offset_time

EXTRACT_URL = f"{GOALS_URL}/extract-progress"


async def test_built_in_coach_works_without_a_model_or_the_memory_service(cluster, ana):
    await cluster.stop("memory")
    assert (await ana.json("GET", f"{GOALS_URL}/advice"))["advice"] == "Set a goal to get personalized advice!"
    assert (await ana.json("POST", EXTRACT_URL, {"text": "I read 5 books"}))["reason"] == "No active goal"
    generic = await ana.json("GET", f"{GOALS_URL}/suggest")
    assert [generic[f"suggested_{field_name}"] for field_name in ("type", "target", "min", "max")] == [
        "scale",
        10,
        0,
        10,
    ]
    for text in ("Weed the garden", "Buy garden soil", "Fence the garden"):
        await create_task(ana, text)
    books = await create_goal(
        ana, target_value=20, current_value=2, unit="books", horizon_at=format_offset_time(cluster, days=30, hours=1)
    )
    await create_task(ana, "Visit the library", goal_id=books["id"])

    [update] = (await ana.json("POST", EXTRACT_URL, {"text": "I read 3 more books."}))["updates"]

    assert (update["goal_id"], update["previous_value"], update["new_value"]) == (books["id"], 2, 5)
    assert not (await ana.json("POST", EXTRACT_URL, {"text": "I have read 5 books."}))["updated"]
    assert (await ana.json("GET", f"{GOALS_URL}/suggest"))["suggested_title"] == "Finish my garden tasks"
    assert (await ana.json("GET", f"{GOALS_URL}/{books['id']}/advice"))["advice"] == (
        'You have 15 books to go in 30 days, or about 0.5 a day. Start with "Visit the library".'
    )


async def test_intention_in_a_memory_becomes_the_suggestion(ana):
    await ana.json("POST", "/v3/memories", {"content": "User wants to learn Portuguese."})

    assert (await ana.json("GET", f"{GOALS_URL}/suggest"))["suggested_title"] == "Learn Portuguese"


async def test_model_progress_is_accepted_only_for_listed_goals_and_valid_values(model_server, ana):
    books = await create_goal(ana, target_value=20)
    other = await create_goal(ana, "Swim")
    reported_values = [(other["id"], -1), ("unlisted", 3), (books["id"], 7), (books["id"], 9)]
    updates = [{"goal_id": goal_id, "value": value, "reasoning": "Said so."} for goal_id, value in reported_values]
    model_server.script_responses("GoalProgress", {"updates": updates}, 400)
    model_server.script_responses("GoalAdvice", {"advice": "Read tonight."}, 400)

    response = await ana.json("POST", EXTRACT_URL, {"text": "Siete libros. " + "x" * 600})

    assert [(update["goal_id"], update["new_value"]) for update in response["updates"]] == [(books["id"], 7)]
    assert len(model_server.get_requests("GoalProgress")[0].data["text"]) == 500
    assert (await ana.json("POST", EXTRACT_URL, {"text": "I have read 8 books"}))["updates"][0]["new_value"] == 8
    advice = [(await ana.json("GET", f"{GOALS_URL}/advice"))["advice"] for _ in range(2)]
    assert advice == ["Read tonight.", "Focus on the next small step toward your goal."]


async def test_model_suggests_a_goal_from_memories(model_server, ana):
    await ana.json("POST", "/v3/memories", {"content": "User plays the cello."})
    model_server.script_responses(
        "GoalIdea", {"title": "Practise 50 hours", "type": "numeric", "target": 50, "reasoning": "R"}
    )

    suggestion = await ana.json("GET", f"{GOALS_URL}/suggest")

    assert (suggestion["suggested_title"], suggestion["suggested_max"]) == ("Practise 50 hours", 50)
    assert model_server.get_requests("GoalIdea")[0].data["memories"] == ["User plays the cello."]
