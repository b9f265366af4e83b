"""Judges, with a server of our own on loopback."""

import json
import pickle
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sciverify.answers import EndpointJudge, check
from sciverify.cli import main
from sciverify.data.errors import TaskError
from sciverify.integrations.answer_rewards import compute_score

RESPONSE, GOLD = "baking soda", "sodium bicarbonate"


def completion(content, finish_reason="stop"):
    return json.dumps({"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        if self.server.status is None:
            self.server.finished.wait()
            return
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(self.server.reply.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.reply, server.finished = [], 200, completion("A"), threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (completion("The same compound.\n\\boxed{A}"), "equivalent"),
        (completion("Final Judgment: \\boxed{A}"), "equivalent"),
        (completion("Not \\boxed{A}.\nB"), "different"),
        (completion("\\boxed{C}"), "different"),
        (completion("Yes, correct"), "undecided"),
        (completion("It is not \\boxed{A}"), "undecided"),
        (completion("\\boxed{A} or \\boxed{B}"), "undecided"),
        (completion("a"), "undecided"),
        (completion("A", "length"), "undecided"),
        (completion(None), "undecided"),
        ('{"choices": []}', "undecided"),
        ("<html>A</html>", "undecided"),
    ],
)
def test_the_reply_is_parsed_strictly(server, reply, verdict):
    server.reply = reply
    assert check(RESPONSE, GOLD, judge=EndpointJudge(server.url, "judge")).verdict == verdict


@pytest.mark.parametrize(("status", "cause"), [(500, "status 500"), (307, "status 307"), (None, "timed out")])
def test_a_failing_server_leaves_the_answer_undecided(server, status, cause):
    server.status = status
    result = check(RESPONSE, GOLD, judge=EndpointJudge(server.url, "judge", timeout=30 if status else 0.1))
    assert result.verdict == "undecided" and cause in result.reason
    assert len(server.requests) <= 1


def test_the_request(server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "made-up")
    pickled = pickle.dumps(EndpointJudge(server.url, "judge", "JUDGE_KEY"))
    assert check(RESPONSE, GOLD, "Name it.", judge=pickle.loads(pickled)) and b"made-up" not in pickled
    [(path, authorization, body)] = server.requests
    assert (path, authorization, body["model"]) == ("/v1/chat/completions", "Bearer made-up", "judge")
    assert json.loads(body["messages"][1]["content"]) == {"question": "Name it.", "gold": GOLD, "response": RESPONSE}


def test_the_command_and_verl_can_name_a_judge(server, tmp_path, capsys):
    assert compute_score("", RESPONSE, GOLD, judge_url=server.url, judge_model="judge")["score"] == 1
    pairs = tmp_path / "pairs.jsonl"
    pairs.write_text(json.dumps({"gold_answer": GOLD, "llm_response": RESPONSE, "gold_judgment": True}))
    command = ["answers", str(pairs), "--judge-url", server.url, "--judge-model", "judge"]
    assert main(command) == 0 and "100.0%" in capsys.readouterr().out
    server.status = 503
    assert main(command) == 0 and "1 left undecided because the judge failed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [(True, "equivalent"), ("different", "different"), (None, "undecided"), ("yes", "undecided"), (1, "undecided")],
)
def test_any_function_can_judge(reply, verdict):
    assert check(RESPONSE, GOLD, judge=lambda *_: reply).verdict == verdict


@pytest.mark.parametrize("response", ["6", "The answer is either 5 or 6.", r"\boxed{5"])
def test_a_judge_cannot_overrule_the_rules(response):
    assert check(response, "5", judge=lambda *_: True).verdict == "different"


def test_an_address_must_be_http():
    with pytest.raises(TaskError, match="not an address"):
        EndpointJudge("judge.txt", "judge")
