"""Planning's language model prompts and response types. The caller validates the values in each response."""

from typing import Literal

from pydantic import BaseModel

GOAL_SUGGESTION_PROMPT = (
    "From a person's memories and open tasks, suggest one measurable goal that they do not already have. "
    "Write in their language. The title is at most ten words; the reasoning is one sentence."
)
GOAL_ADVICE_PROMPT = (
    "Give one concrete next step toward this goal, in one or two sentences and in the goal's language. "
    "Use only what the data says."
)
GOAL_PROGRESS_PROMPT = (
    "Find progress that the writer says they have already made on the listed goals. Give each goal's new total: "
    "if they state an increase, add it to the current value. Leave out plans, wishes, questions and other people."
)
ASSOCIATION_PROMPT = (
    "Choose at most one workstream whose objective the evidence affects. A shared person or company name is not "
    "enough; if none is affected, give null. It is material only if it changes the state of the work. "
    "If it is, say how in one new sentence of under 500 characters that copies nothing from the evidence."
)
CARD_SELECTION_PROMPT = (
    "Choose from zero to three subjects that deserve the person's attention right now, most important first. "
    "Choosing none is normal. Say why in one sentence, from the given facts only, and name the next action and "
    "an optional alternative in a few words each. Write in the language of the headlines."
)
PROACTIVE_QUESTION_PROMPT = (
    "A person's task or goal has just changed. Decide whether one short question would really help them; usually "
    "it would not. If so, give the question (under 300 characters) and two or three answers to choose from, each "
    "with a label (under 80 characters) and the sentence that choosing it sends."
)


class GoalIdea(BaseModel):
    title: str
    type: Literal["boolean", "scale", "numeric"]
    target: float
    reasoning: str


class GoalAdvice(BaseModel):
    advice: str


class NewTotal(BaseModel):
    goal_id: str
    value: float
    reasoning: str


class GoalProgress(BaseModel):
    updates: list[NewTotal]


class WorkstreamMatch(BaseModel):
    workstream_id: str | None
    material: bool
    summary: str


class ChosenCard(BaseModel):
    key: str
    why_now: str
    recommended_action: str
    alternative_action: str | None


class ChosenCards(BaseModel):
    cards: list[ChosenCard]


class PreparedAnswer(BaseModel):
    label: str
    answer: str


class UnpromptedQuestion(BaseModel):
    worth_asking: bool
    question: str
    answers: list[PreparedAnswer]
