"""Renders JUnit XML, with a suite for each dataset and a test for each rule."""

from collections.abc import Sequence
from xml.etree import ElementTree

from recordsmith.reports import wording
from recordsmith.reports.layout import as_text
from recordsmith.text import printable, redacted
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.report import Report
from recordsmith.verifying.rules import RULES, chosen_rules


def render_junit(reports: Sequence[Report]) -> bytes:
    root = ElementTree.Element("testsuites", name="recordsmith verify")
    root.extend(_suite(report) for report in reports)
    for key in ("tests", "failures", "errors"):
        root.set(key, str(sum(int(suite.attrib[key]) for suite in root)))
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return content + b"\n"


def _suite(report: Report) -> ElementTree.Element:
    name = printable(redacted(report.dataset))
    ignored = report._options.ignored
    usual = {rule.name for rule in chosen_rules(VerifyOptions(), report._evidence.schema)}
    rules = [name for name in RULES if name in usual or name in report.checked]
    suite = ElementTree.Element("testsuite", name=name, tests=str(len(rules)), errors="0")
    for rule in rules:
        case = ElementTree.SubElement(suite, "testcase", classname=name, name=rule)
        if rule in ignored:
            ElementTree.SubElement(case, "skipped", message="--ignore")
        elif group := [finding for finding in report.findings if finding.rule == rule]:
            lines = [": ".join(filter(None, [f._where, f.message])) for f in group]
            rest = report.finding_counts[rule] - len(group)
            lines += [wording.more(rest)] if rest else []
            lines += [f"{report.finding_counts[rule]:,} in all", RULES[rule].advice]
            if group[0].severity == "error":
                failure = {"type": rule, "message": printable(lines[0])}
                body = ElementTree.SubElement(case, "failure", failure)
            else:
                body = ElementTree.SubElement(case, "system-out")
            body.text = as_text(lines)
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    return suite
