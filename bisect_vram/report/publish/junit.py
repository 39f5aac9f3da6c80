"""A pytest suite as JUnit XML: a case for each test, with its bytes as properties. A case fails as the gate does."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement

from ...results.result import Result
from ...results.tests import KINDS, test_of
from ...support.sizes import format_size
from ..content import suite as content
from ..matrix.junit import add_outcome, with_totals
from ..render.words import one_line, signed


def render(result: Result) -> bytes:
    root = Element("testsuites", name="bisect-vram tests")
    for suite in content.suites(result):
        element = SubElement(root, "testsuite", name=one_line(f"{suite.after.repro} on {result.device}"))
        left_out, failures = dict(content.left_out(suite)), _failures(result, suite)
        known = {test.id: test for side in (suite.before, suite.after) if side for test in side.tests}
        for test in known.values():
            if test.runs_with and not (suite.after.metrics.get(f"peak@{test.id}") or test.id in failures):
                continue
            file, _, name = test.id.partition("::")
            case = SubElement(
                element, "testcase", classname=one_line(file), name=one_line(name), time=f"{test.seconds:.3f}"
            )
            properties = SubElement(case, "properties")
            for suffix, side in (("", suite.after), ("_before", suite.before)):
                for kind in KINDS:
                    if side and (size := side.metrics.get(f"{kind}@{test.id}")) is not None:
                        SubElement(properties, "property", name=f"{kind}_bytes{suffix}", value=str(size))
            if test.id in failures:
                add_outcome(case, "failure", failures[test.id] or left_out.get(test.id, "newly fails"))
            elif test.id in left_out:
                add_outcome(case, "skipped", left_out[test.id])
    return with_totals(root)


def _failures(result: Result, suite: content.Suite) -> dict[str | None, str]:
    failures: dict[str | None, str] = dict.fromkeys(suite.scan.newly_failing if suite.scan else (), "")
    for change in (change for change in suite.changes if change.direction == "regression"):
        by = signed(change.after_bytes - change.before_bytes)
        failures.setdefault(test_of(change.metric), f"{change.metric.partition('@')[0]} {by} on {change.after}")
    for gate in (gate for gate in result.gates if not gate.passed):
        how = "could not be checked against" if gate.bytes is None else f"is {format_size(gate.bytes)}, over"
        failures[test_of(gate.metric)] = f"{gate.metric.partition('@')[0]} {how} its limit of {format_size(gate.limit)}"
    return failures
