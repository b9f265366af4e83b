"""verl's own loader and reward manager, without Ray's processes."""

import asyncio
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf
from verl import DataProto
from verl.experimental.reward_loop.reward_manager.naive import NaiveRewardManager
from verl.trainer.ppo.reward import get_custom_reward_fn

import sciverify as sv
from sciverify.integrations import verl as adapter


def scores(samples, path="pkg://sciverify.integrations.verl", **reward_kwargs):
    function = {"path": path, "name": "compute_score", "reward_kwargs": reward_kwargs}
    config = OmegaConf.create({"reward": {"custom_reward_function": function}})

    def batch(ground_truth, tool_fields):
        tokens = torch.ones(1, 2, dtype=torch.long)
        columns = {
            "data_source": "repair",
            "reward_model": {"ground_truth": ground_truth},
            "extra_info": {"index": 0},
            "tool_extra_fields": tool_fields,
        }
        tensors = {"responses": tokens, "attention_mask": tokens}
        return DataProto.from_dict(tensors, {key: np.array([value], object) for key, value in columns.items()})

    async def run():
        tokenizer = SimpleNamespace(decode=lambda *_, **__: "The score is 1.")
        manager = NaiveRewardManager(config, tokenizer, get_custom_reward_fn(config))
        return await asyncio.gather(*(manager.run_single(batch(*sample)) for sample in samples))

    results = asyncio.run(run())
    assert all(result["reward_extra_info"].keys() == {"score", "acc"} for result in results)
    return [result["reward_score"] for result in results]


@pytest.mark.parametrize("path", ["pkg://sciverify.integrations.verl", adapter.__file__])
def test_folders_and_harbor_rewards_in_one_batch(task, candidates, path):
    samples = [(task, {"candidate": str(folder)}) for folder, _ in candidates.values()]
    samples.append(("", {"harbor_rewards": {"reward": 0.75}}))
    assert scores(samples, path) == [*(reward for _, reward in candidates.values()), 0.75]


def test_settings_come_from_the_configuration(task, candidates):
    samples = [("", {"candidate": str(candidates["unfixed"][0])})]
    assert scores(samples, task=task, reward_key="reward") == [0.5]
    assert scores(samples, task={"reference": task["reference"], "cases": ["gyre"]}) == [1.0]


def test_faults_of_the_task_raise(broken_task):
    with pytest.raises(sv.TaskError, match="case gyre"):
        scores([(broken_task, {"candidate": None})])
    with pytest.raises(sv.TaskError, match="no key 'reward_repair'"):
        scores([("", {"harbor_rewards": {"reward": 0.75}})], reward_key="reward_repair")


def test_the_loaded_function_pickles():
    function = {"path": "pkg://sciverify.integrations.verl", "name": "compute_score"}
    loaded = get_custom_reward_fn(OmegaConf.create({"reward": {"custom_reward_function": function}}))
    assert pickle.loads(pickle.dumps(loaded))(extra_info={"harbor_rewards": {"reward": 0.5}})["score"] == 0.5


def test_the_snippet(run_snippet):
    run_snippet("verl and PSRL")
