"""The example environment. All but its planting needs OpenEnv."""

from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import pytest

from sciverify.claims import check_claim, read_claims, read_document

EXAMPLE = Path(__file__).parents[2] / "examples" / "claim_audit_env"
PAPER, CLAIMS = read_document(EXAMPLE / "paper.md"), read_claims(EXAMPLE / "claims.json")
SEED = 0


@pytest.fixture
def plant(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    return import_module("planting").plant


@pytest.fixture
def example(plant):
    pytest.importorskip("openenv")
    return import_module("environment")


def test_planting_is_seeded_and_plants_real_mismatches(plant):
    episodes = [plant(PAPER, CLAIMS, seed, 3) for seed in range(20)]
    assert episodes[SEED] == plant(PAPER, CLAIMS, SEED, 3)
    assert {len(truths) for _, truths in episodes} == {0, 1, 2, 3}
    for document, truths in episodes:
        prose = " ".join(document.sections.values())
        assert all(truth.claim_text in prose and check_claim(document, truth).verdict == "mismatch" for truth in truths)
        assert sum(claim.claim_text in prose for claim in CLAIMS) == len(CLAIMS) - len(truths)


def test_an_episode_pays_for_findings_and_not_for_reading(example, plant):
    findings = [asdict(truth) for truth in plant(PAPER, CLAIMS, SEED, 3)[1]]
    environment = example.ClaimAuditEnvironment()
    environment.reset(seed=SEED)
    read = example.AuditAction(kind="read_table", name="Table 1")
    submit = example.AuditAction(kind="submit", findings=findings)
    steps = [environment.step(action) for action in (read, read, submit, submit)]
    assert findings and "Rosenbrock | 2,315" in steps[0].text
    assert [step.reward for step in steps] == pytest.approx([0.2, 0, 0.8, 0])
    assert [step.done for step in steps] == [False, False, True, True]


def test_running_out_of_steps_earns_nothing(example):
    environment = example.ClaimAuditEnvironment(max_steps=3)
    titles = environment.reset(seed=SEED).sections
    steps = [environment.step(example.AuditAction(kind="read_section", name=title)) for title in titles]
    assert steps[-1].done
    assert sum(step.reward for step in steps) == pytest.approx(0)


def test_the_server_plays_an_episode(example, plant):
    findings = [asdict(truth) for truth in plant(PAPER, CLAIMS, SEED, 3)[1]]
    with import_module("fastapi.testclient").TestClient(example.make_app()).websocket_connect("/ws") as socket:
        socket.send_json({"type": "reset", "data": {"seed": SEED}})
        assert socket.receive_json()["data"]["observation"]["tables"] == ["Table 1", "Table 2"]
        socket.send_json({"type": "step", "data": {"kind": "submit", "findings": findings}})
        assert socket.receive_json()["data"]["reward"] == 1
