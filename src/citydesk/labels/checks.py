"""Stop a model whose answers are worthless before they become labels."""

from collections import Counter

from citydesk.errors import CitydeskError
from citydesk.labels.answers import LLMAnswer, labels_of
from citydesk.labels.quality import Agreement, Labels, minority_count
from citydesk.labels.settings import LLMSettings

MIN_ANSWERS = 20
MIN_PER_CLASS = 10  # editors' labels, before chance can be told from skill
REMEDY = "Use a larger model, or check labels.home and the prompt."
UNUSABLE_REMEDIES = {
    "cut": "Raise labels.llm.max_tokens, or set labels.llm.reasoning_effort to none.",
    "refused": "Check the model's name and labels.llm.context_tokens.",
}


def check_answers(answers: list[LLMAnswer], editors: Labels, settings: LLMSettings) -> None:
    labels = labels_of(answers)
    given = labels != ""
    mostly_unusable = len(answers) >= MIN_ANSWERS and given.mean() < 0.5
    if mostly_unusable or (len(answers) > 2 and not given.any()):
        outcome, count = Counter(a.outcome for a in answers if not a.label).most_common(1)[0]
        example = next(answer.excerpt for answer in answers if answer.outcome == outcome)
        raise CitydeskError(
            f"{settings.model} gave no label for {(~given).sum():,} of {len(answers):,} articles "
            f"({count:,} {outcome}, such as {example!r}). {UNUSABLE_REMEDIES.get(outcome, REMEDY)}"
        )
    if given.sum() >= MIN_ANSWERS:
        label, count = Counter(labels[given]).most_common(1)[0]
        if count / given.sum() > settings.max_same_share:
            raise CitydeskError(
                f"{settings.model} gave nearly every article the same label: {label!r} for "
                f"{count:,} of {given.sum():,}. {REMEDY} If it is right, set "
                "labels.llm.max_same_share to 1."
            )
    agreement = Agreement.between(editors[given], labels[given])
    if minority_count(editors[given]) >= MIN_PER_CLASS and not agreement.beats_chance:
        raise CitydeskError(
            f"{settings.model} agrees with the editors no better than chance: balanced accuracy "
            f"{agreement.balanced_accuracy:.2f} on {agreement.counts.sum():,} articles. {REMEDY}"
        )
