"""The final-answer reward for verl and TRL. A bad response earns 0; only a bad gold or setting raises."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from sciverify.answers import EndpointJudge, Result, check
from sciverify.answers.extra import require_extra
from sciverify.data.errors import TaskError

_PER_SAMPLE = ("question", "answer_type", "unit", "rtol", "atol", "temperature_difference", "synonyms")


def _check(response: str, gold: Any, sample: Mapping[str, Any], settings: Mapping[str, Any]) -> Result:
    options = {**settings, **{key: sample[key] for key in _PER_SAMPLE if sample.get(key) is not None}}
    return check(response, str(gold) if isinstance(gold, Real) else gold, **options)


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    *,
    judge_url: str | None = None,
    judge_model: str | None = None,
    judge_key_env: str | None = None,
    **kwargs: Any,
) -> dict[str, float]:
    """verl's reward function. Every result has the same keys.

    `check`'s options come from ``reward_kwargs`` and, sample by sample, from ``extra_info``.

    >>> compute_score("physics", "The answer is 1500 m.", "1.5 km")
    {'score': 1.0, 'acc': 1.0, 'undecided': 0.0}
    """
    require_extra()
    settings = {key: kwargs[key] for key in (*_PER_SAMPLE, "timeout", "judge") if key in kwargs}
    if bool(judge_url) != bool(judge_model):
        raise TaskError("judge_url and judge_model go together")
    if judge_url and judge_model:
        settings["judge"] = EndpointJudge(judge_url, judge_model, judge_key_env)
    result = _check(solution_str or "", ground_truth, extra_info or {}, settings)
    return {"score": result.reward, "acc": result.reward, "undecided": float(result.verdict == "undecided")}


def _text(messages: str | Sequence[Mapping[str, Any]] | None, role: str) -> str:
    """A string, or the last message of ``role``. What a tool said is never the policy's answer."""
    if isinstance(messages, str):
        return messages
    content = next((message.get("content") for message in reversed(messages or ()) if message.get("role") == role), "")
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content or ())


class AnswerReward:
    """A reward function for TRL's GRPO trainers, which can be pickled. An undecided answer earns 0, never ``None``.

    Args:
        gold_column: The dataset column that holds the gold answers.
        **settings: Options of `check`. Columns named like one (``answer_type``, ``unit``) set it sample by sample.
            Without a ``question`` column, the prompt is the question.

    >>> AnswerReward()(prompts=["How far?"] * 2, completions=["1500 m", "15 m"], gold_answer=["1.5 km"] * 2)
    [1.0, 0.0]
    """

    def __init__(self, gold_column: str = "gold_answer", **settings: Any) -> None:
        require_extra()
        check("0", "0", **settings)  # refuses a bad setting before training starts
        self.__name__ = "sciverify_answer"
        self.gold_column = gold_column
        self.settings = settings

    def __call__(
        self, prompts: Sequence[Any] | None = None, completions: Sequence[Any] = (), *_: Any, **columns: Any
    ) -> list[float]:
        if self.gold_column not in columns:
            raise TaskError(f"the dataset has no column {self.gold_column!r}; name the gold's with gold_column=")
        rewards = []
        for index, (completion, gold) in enumerate(zip(completions, columns[self.gold_column], strict=True)):
            sample = {key: columns[key][index] for key in _PER_SAMPLE if key in columns}
            settings = {"question": _text(prompts[index], "user") if prompts else None, **self.settings}
            rewards.append(_check(_text(completion, "assistant"), gold, sample, settings).reward)
        return rewards
