"""An OpenEnv environment: read a paper's sections and tables, then report the numbers that its tables contradict.

Serve it with: uvicorn --app-dir examples/claim_audit_env --factory environment:make_app
"""

from pathlib import Path
from typing import Any, Literal

from openenv.core.env_server import Action, Environment, Observation, State, create_app
from planting import plant

from sciverify.claims import coverage, read_claims, read_document, score_findings, shaping

HERE = Path(__file__).parent
TASK = (
    "Read the sections and tables, then submit each number in the prose that the tables contradict, as "
    "{claim_text, claimed, operation, cells: [{table, row, column}]}. The operations are cell, uncertainty, "
    "difference, ratio, sum, relative_increase and relative_decrease. There may be nothing to report."
)


class AuditAction(Action):
    kind: Literal["read_section", "read_table", "submit"]
    name: str = ""
    findings: list[Any] = []  # noqa: RUF012 (pydantic copies defaults)


class AuditObservation(Observation):
    text: str
    sections: list[str]
    tables: list[str]
    steps_left: int


class ClaimAuditEnvironment(Environment[AuditAction, AuditObservation, State]):
    """The reward is F-beta on submission. Reading is shaped, and the shaping of every episode sums to 0."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(
        self,
        document: Path = HERE / "paper.md",
        claims: Path = HERE / "claims.json",
        *,
        most_mismatches: int = 3,
        max_steps: int = 10,
        gamma: float = 1.0,
    ) -> None:
        super().__init__()
        self._clean, self._claims = read_document(document), read_claims(claims)
        self._most_mismatches, self._max_steps, self._gamma = most_mismatches, max_steps, gamma
        self.reset()

    @property
    def state(self) -> State:
        # Clients can read the state, so it holds neither the seed nor the truths.
        return self._state

    def reset(self, seed: int | None = None, episode_id: str | None = None, **_: Any) -> AuditObservation:
        self._document, self._truths = plant(self._clean, self._claims, seed, self._most_mismatches)
        self._pages = {("read_section", title): prose for title, prose in self._document.sections.items()}
        self._pages |= {("read_table", table.name): str(table) for table in self._document.tables}
        self._seen: set[tuple[str, str]] = set()
        self._state, self._done = State(episode_id=episode_id), False
        return self._observe(TASK, 0.0)

    def step(self, action: AuditAction, timeout_s: float | None = None, **_: Any) -> AuditObservation:
        if self._done:
            return self._observe("The episode is over.", 0.0)
        before = coverage(self._seen, self._pages)
        self._state.step_count += 1
        self._done = action.kind == "submit" or self._state.step_count >= self._max_steps
        if action.kind == "submit":
            score = score_findings(action.findings, self._truths, document=self._document)
            text, reward = f"{score.matches} of {score.truths} mismatches found.", score.reward
        else:
            self._seen.add((action.kind, action.name))
            text, reward = self._pages.get((action.kind, action.name), f"Nothing is named {action.name!r}."), 0.0
        after = coverage(self._seen, self._pages)
        return self._observe(text, reward + shaping(before, after, gamma=self._gamma, done=self._done))

    def _observe(self, text: str, reward: float) -> AuditObservation:
        return AuditObservation(
            text=text,
            sections=list(self._document.sections),
            tables=[table.name for table in self._document.tables],
            steps_left=0 if self._done else self._max_steps - self._state.step_count,
            reward=reward,
            done=self._done,
        )


def make_app() -> Any:
    return create_app(ClaimAuditEnvironment, AuditAction, AuditObservation, env_name="claim_audit")
