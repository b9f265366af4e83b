"""Runs the benchmarks and prints a Markdown table for each topic. Exits 1 if a target is missed."""

import argparse
import sys
import tempfile
from importlib import import_module
from pathlib import Path

TOPICS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(TOPICS)}; by default all")
    missed = 0
    for topic in parser.parse_args().topics or TOPICS:
        print(f"\n## {topic}\n\n| Job | sciverify | Peers | Ratio | Target | Met |\n|{' --- |' * 6}")
        with tempfile.TemporaryDirectory() as work:
            for row in import_module(f"bench_{topic}").run(Path(work)):
                missed += row.met is False
                print(
                    "|",
                    " | ".join([*row[:-1], "" if row.met is None else "yes" if row.met else "**no**"]),
                    "|",
                    flush=True,
                )
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
