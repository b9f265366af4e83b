import pickle
import shutil

import pytest
import torch
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast, set_seed
from trl import GRPOConfig, GRPOTrainer

from sciverify.integrations.trl import SimulationReward

WORDS = ["<pad>", "<eos>", "task", "repaired", "unfixed", "garbage"]


class Run:
    """The completion is the name of a recorded run. Any other raises."""

    def __init__(self, candidates):
        self.candidates, self.seen = candidates, []

    def __call__(self, completion, folder, sample):
        assert sample["prompt"] == "task"
        self.seen.append(completion)
        shutil.copytree(self.candidates[completion][0], folder, dirs_exist_ok=True)


def test_one_training_step_favours_the_repair(task, candidates, tmp_path):
    set_seed(0)
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, unk_token="<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="<eos>")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(WORDS), pad_token_id=0, eos_token_id=1, **sizes))

    @torch.no_grad()
    def chance_of_repair():
        return model(torch.tensor([[WORDS.index("task")]])).logits[0, -1].softmax(0)[WORDS.index("repaired")].item()

    reward = SimulationReward(run=Run(candidates))
    settings = GRPOConfig(
        tmp_path / "training",
        max_steps=1,
        num_generations=32,
        per_device_train_batch_size=32,
        max_completion_length=1,
        learning_rate=1e-2,
        logging_steps=1,
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
    )
    dataset = Dataset.from_list([{"prompt": "task", "task": task}])
    trainer = GRPOTrainer(model, reward, settings, dataset, processing_class=tokenizer)
    before = chance_of_repair()
    trainer.train()

    seen = reward.run.seen
    assert len(seen) == 32
    assert {"repaired", "unfixed", "garbage"} < set(seen)
    assert trainer.state.log_history[0]["rewards/sciverify/mean"] == pytest.approx(seen.count("repaired") / 32)
    assert chance_of_repair() > before


def test_it_pickles_with_a_loaded_task(task, candidates):
    reward = pickle.loads(pickle.dumps(SimulationReward(task)))
    folders, expected = zip(*candidates.values(), strict=True)
    assert reward(completions=list(candidates), candidate=list(folders)) == list(expected)


def test_the_snippet(run_snippet):
    run_snippet("TRL")
