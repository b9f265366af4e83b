import html
import json
import os
import re
import shutil
import subprocess

import pytest

from sciverify.api.comparing import examine
from sciverify.reports.html import comparison_page

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1280,900",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]
# Opens each page in a frame, runs the probe there, and leaves the results in the document.
DRIVER = """<meta charset="utf-8"><body><output></output><script>
const results = [];
const watch = `<script>problems = [];
  addEventListener("error", (event) => problems.push(event.message ?? "a failed request"), true);
  addEventListener("securitypolicyviolation", (event) => problems.push(event.blockedURI));<\\/script>`;
PAGES.forEach((page, n) => {
  const frame = Object.assign(document.createElement("iframe"), { width: 1260, height: 800 });
  frame.srcdoc = page.replace("<head>", () => `<head>${watch}<script>function probe() {${PROBE}}<\\/script>`);
  frame.onload = () => {
    const inside = frame.contentWindow;
    for (const closed of inside.document.querySelectorAll("details:not([open])")) {
      closed.open = true;
      closed.dispatchEvent(new Event("toggle"));
    }
    const requests = inside.performance.getEntriesByType("resource").map((entry) => entry.name);
    results[n] = { value: inside.probe(), problems: [...inside.problems, ...requests] };
    document.querySelector("output").textContent = JSON.stringify(results);
  };
  document.body.append(frame);
});
</script>"""


@pytest.fixture(scope="session")
def browse(tmp_path_factory):
    """Runs the body of a function in each page. No page may raise an error or make a request."""
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH")

    def run(probe, pages):
        folder = tmp_path_factory.mktemp("browser")
        given = json.dumps([pages, probe]).replace("<", "\\u003c")
        (folder / "driver.html").write_text(f"<script>const [PAGES, PROBE] = {given};</script>{DRIVER}")
        command = [chromium, *FLAGS, f"--user-data-dir={folder}/profile", "--dump-dom", f"file://{folder}/driver.html"]
        document = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
        results = json.loads(html.unescape(re.search("<output>(.*?)</output>", document, re.S)[1]))
        assert [result["problems"] for result in results] == [[]] * len(pages)
        return [result["value"] for result in results]

    return run


@pytest.fixture(scope="session")
def page_of():
    def page(candidate, reference, **options):
        return comparison_page(examine(candidate, reference, **options), "new", "old", bool(options.get("rubric")))

    return page


@pytest.fixture(scope="session")
def data_of(page_of):
    """What a page hands to its script."""

    def data(*runs, **options):
        return json.loads(re.search('"application/json">(.*?)</script>', page_of(*runs, **options))[1])

    return data


@pytest.fixture(scope="session")
def refined_leaves():
    """A 2 x 2 root of blocks, whose first block is refined again and again."""

    def leaves(depth):
        others = [(level, (0, j, i)) for level in range(depth + 1) for j, i in ((0, 1), (1, 0), (1, 1))]
        return [(depth, (0, 0, 0)), *others]

    return leaves
