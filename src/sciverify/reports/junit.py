"""A comparison as JUnit XML: one test case for each field."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sciverify.data.findings import Comparison
from sciverify.reports.terminal import printable
from sciverify.reports.text import cell_lines, finding_line, statistic_lines


def junit_xml(comparison: Comparison) -> str:
    counts = {
        "tests": str(len(comparison.findings) + len(comparison.not_compared)),
        "failures": str(len(comparison.failures)),
        "errors": "0",
        "skipped": str(len(comparison.not_compared)),
    }
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, name="sciverify")
    for finding in comparison.findings:
        case = SubElement(
            suite,
            "testcase",
            classname=printable(finding.series) or "arrays",
            name=(printable(finding.field) or "frames") + (f" [{finding.check}]" if finding.check else ""),
        )
        if not finding.passed:
            failure = SubElement(case, "failure", type=str(finding.outcome), message=finding_line(finding))
            failure.text = "\n".join([finding_line(finding), *cell_lines(finding.worst), *statistic_lines(finding)])
        elif finding.statistics:
            SubElement(case, "system-out").text = "\n".join(statistic_lines(finding))
    for name, reason in comparison.not_compared.items():
        case = SubElement(suite, "testcase", classname="not compared", name=printable(name))
        SubElement(case, "skipped", message=printable(reason))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
