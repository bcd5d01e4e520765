"""Scores titles and overviews by ROUGE-1 F1, with Porter stemming."""

from collections.abc import Callable, Sequence
from statistics import fmean

from rouge_score.rouge_scorer import RougeScorer

from eval.dialogues.corpus import Dialogue
from eval.dialogues.runner import ExtractionRunner

BASELINE_TURN_COUNT = 3
MIN_ACCEPTABLE_SCORE = 15
"""A title or an overview with a lower score is printed as an error."""
_scorer = RougeScorer(["rouge1"], use_stemmer=True)


def compute_rouge(text: str, references: Sequence[str]) -> float:
    """Return the mean over `references`, from 0 to 100."""
    return 100 * fmean(_scorer.score(reference, text)["rouge1"].fmeasure for reference in references)


async def score_notes(
    runner: ExtractionRunner, dialogues: Sequence[Dialogue], print_detail: Callable[[str, bool], None]
) -> dict[str, float]:
    """Return the mean score of each field, over each dialogue and each of its labelled owners."""
    scores: dict[str, list[float]] = {"overviews": [], "titles": [], "first three turns": []}
    recordings = [(dialogue, owner) for dialogue in dialogues for owner in dialogue.labels_by_owner]
    for dialogue, owner in recordings:
        result = await runner.extract_dialogue(dialogue, owner)
        for name, text, references in (
            ("titles", result.title, dialogue.titles),
            ("overviews", result.overview, dialogue.summaries),
        ):
            if references:
                score = compute_rouge(text, references)
                scores[name].append(score)
                line = f"{dialogue.id} {owner}  {score:4.1f}  {text}\n    expected: {references[0]}"
                print_detail(line, score < MIN_ACCEPTABLE_SCORE)
        baseline = " ".join(text for _, text in dialogue.utterances[:BASELINE_TURN_COUNT])
        scores["first three turns"].append(compute_rouge(baseline, dialogue.summaries))
    return {name: fmean(values) for name, values in scores.items() if values}
