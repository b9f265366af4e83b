import pickle

import pytest

from sciverify.data.errors import TaskError
from sciverify.integrations.answer_rewards import AnswerReward, compute_score


@pytest.mark.parametrize(("response", "score", "undecided"), [("2.5", 1, 0), ("3", 0, 0), ("", 0, 0), ("a lot", 0, 1)])
def test_verl_results_have_the_same_keys(response, score, undecided):
    result = compute_score(
        data_source="physics", solution_str=response, ground_truth="2500 J", extra_info={"unit": "kJ"}, other=None
    )
    assert result == {"score": score, "acc": score, "undecided": undecided}


def test_verl_takes_settings_and_a_numeric_gold():
    assert [compute_score("", "101", 100, rtol=rtol)["score"] for rtol in (0, 0.02)] == [0, 1]


def test_trl_reads_the_last_assistant_message_and_survives_pickling():
    reward = pickle.loads(pickle.dumps(AnswerReward("solution")))
    prompt = [{"role": "user", "content": [{"type": "text", "text": "Which gas? (A) neon (B) argon"}]}]
    completions = [
        [{"role": "assistant", "content": "neon"}, {"role": "assistant", "content": "argon"}],
        [{"role": "assistant", "content": None}, {"role": "tool", "content": "argon"}],
        "no idea",
    ]
    columns = {"solution": ["B"] * 3, "answer_type": [None] * 3, "completion_ids": [[]] * 3, "trainer_state": None}
    assert reward(prompts=[prompt] * 3, completions=completions, **columns) == [1, 0, 0]
    assert reward.__name__ == "sciverify_answer"


@pytest.mark.parametrize(
    "call",
    [lambda: AnswerReward()(completions=["1"]), lambda: AnswerReward(rtol=-1), lambda: compute_score("", "1", None)],
)
def test_a_fault_of_the_task_raises(call):
    with pytest.raises(TaskError):
        call()
