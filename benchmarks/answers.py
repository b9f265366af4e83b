"""Accuracy and speed of sciverify.answers beside math-verify, on labelled pairs.

Each tool makes one pass over the pairs in a fresh process, after a few warm-up pairs that are not among them.
Times are CPU time. Needs the answers and bench extras.

Example: python benchmarks/answers.py ../shared/corpus/answers/*.jsonl
"""

import argparse
import json
import logging
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

WARM_UP = [(r"\frac{7x}{9}", "7x/9"), ("17 ft", "204 in"), ("(17, 19]", r"17 < x \le 19"), ("CCCCO", "OCCCC")]


def load_sciverify() -> Callable[[dict], bool]:
    from sciverify.answers import check

    return lambda p: bool(check(p["llm_response"], p["gold_answer"], p.get("question"), p.get("answer_type")))


def load_math_verify() -> Callable[[dict], bool]:
    from math_verify import parse, verify

    logging.disable(logging.WARNING)

    def boxed(text: str) -> str:
        return "\\boxed{" + text.replace("$", "") + "}"

    def judge(pair: dict) -> bool:
        # It finds a bare answer only inside a box.
        response = pair["llm_response"] if pair.get("set") == "science" else boxed(pair["llm_response"])
        return verify(parse(boxed(pair["gold_answer"])), parse(response))

    return judge


def measure(load: Callable[[], Callable[[dict], bool]], pairs: list[dict]) -> tuple[float, list[tuple[bool, float]]]:
    """Seconds to import and warm up, then the verdict and seconds for each pair."""
    start = time.process_time()
    judge = load()
    for gold, response in WARM_UP:
        judge({"gold_answer": gold, "llm_response": response})
    start_up, outcomes = time.process_time() - start, []
    for pair in pairs:
        start = time.process_time()
        outcomes.append((judge(pair), time.process_time() - start))
    return start_up, outcomes


def read(path: Path) -> list[dict]:
    pairs = [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    return [
        {**p, "set": path.stem if path.stem == "science" else p.get("source", path.stem).split("/")[0]} for p in pairs
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="PAIRS.jsonl")
    pairs = [pair for path in parser.parse_args().files for pair in read(path)]
    print(f"{'tool':<12}{'set':<17}{'pairs':>6}{'accuracy':>10}{'false accepts':>15}{'mean ms':>9}{'median ms':>11}")
    for tool, load in (("sciverify", load_sciverify), ("math-verify", load_math_verify)):
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            start_up, outcomes = pool.submit(measure, load, pairs).result()
        sets = defaultdict(list)
        for pair, (accepted, seconds) in zip(pairs, outcomes, strict=True):
            sets[pair["set"]].append((accepted, pair["gold_judgment"], 1000 * seconds))
        for name, rows in [*sets.items(), ("all", list(chain(*sets.values())))]:
            accuracy = statistics.mean(accepted == label for accepted, label, _ in rows)
            on_false = [accepted for accepted, label, _ in rows if not label]
            times = [milliseconds for *_, milliseconds in rows]
            print(
                f"{tool:<12}{name:<17}{len(rows):>6}{accuracy:>10.1%}{f'{sum(on_false)}/{len(on_false)}':>15}"
                f"{statistics.mean(times):>9.2f}{statistics.median(times):>11.2f}"
            )
        print(f"{tool:<12}start-up {start_up:.2f} s")


if __name__ == "__main__":
    main()
