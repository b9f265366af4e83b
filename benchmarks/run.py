"""Runs the benchmarks and prints the rows of docs/performance.md. Exits 1 if a target is missed."""

import argparse
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from harness import Row

TOPICS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(TOPICS)}; by default all")
    parser.add_argument("--write", action="store_true", help="replace these topics' rows in docs/performance.md")
    options = parser.parse_args()
    missed = 0
    for topic in options.topics or TOPICS:
        print(f"\n{topic}")
        lines = []
        with tempfile.TemporaryDirectory() as work:
            for row in import_module(f"bench_{topic}").run(Path(work)):
                missed += row.met is False
                lines.append(line_of(row))
                print(lines[-1], end="", flush=True)
        if options.write:
            write(topic, "".join(lines))
    return int(missed > 0)


def line_of(row: Row) -> str:
    met = "" if row.met is None else "yes" if row.met else "**no**"
    return f"| {' | '.join([*row[:-1], met])} |\n"


def write(topic: str, rows: str) -> None:
    """A topic's rows follow the bold row that names it."""
    section = re.compile(rf"^(\| \*\*.*\(`{topic}`\).*\n)(?:\| (?!\*\*).*\n)*", re.MULTILINE)
    page, found = section.subn(lambda match: match[1] + rows, PAGE.read_text(encoding="utf-8"))
    if not found:
        raise SystemExit(f"{PAGE} needs a row `| **Title** (`{topic}`) | | | | | |`")
    PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    sys.exit(main())
