"""A matrix as JUnit XML: a suite for each grid, a case for each cell, and a suite for the regressions."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ...results.matrix import Cell
from ...support.errors import Exit
from ..render.words import STATUS, one_line, printable
from .page import headline
from .view import STATES, MatrixView

_LONGEST_OUTPUT = 4000
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(matrix: MatrixView) -> bytes:
    root = Element("testsuites", name=one_line(f"bisect-vram matrix {matrix.info.name}"))
    suites: dict[int, Element] = {}
    for cell in matrix.cells:
        grid = matrix.info.grids[cell.grid]
        if cell.grid not in suites:
            suites[cell.grid] = SubElement(root, "testsuite", name=one_line(f"{grid.repro} on {grid.card}"))
        _cell(matrix, suites[cell.grid], cell)
    verdicts = SubElement(root, "testsuite", name="regressions")
    for regression in (regression for state in STATES for regression in matrix.regressions(state)):
        case = _case(verdicts, regression.title or regression.key)
        text = headline(matrix, regression)
        if regression.state == "new":
            add_outcome(case, "failure", text)
        elif regression.state != "fixed":
            add_outcome(case, "skipped", " ".join(filter(None, [f"{regression.state}:", text, regression.reason])))
    answered = _case(verdicts, "the matrix was measured")
    if matrix.info.exit_code == Exit.NO_ANSWER:
        add_outcome(answered, "error", matrix.sentence())
    return with_totals(root)


def with_totals(root: Element) -> bytes:
    for element in (*root, root):
        for attribute, tag in _TOTALS.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _cell(matrix: MatrixView, suite: Element, cell: Cell) -> None:
    point, grid = matrix.point(cell), matrix.info.grids[cell.grid]
    case = _case(suite, cell.versions or grid.repro, point.seconds if point else 0)
    if point is None:
        add_outcome(case, "skipped", "not run")
    elif cell.unseen and not any(over.new for over in cell.over):
        text = "newly broken: " * cell.newly_broken + matrix.why_unjudged(cell, _LONGEST_OUTPUT)
        add_outcome(case, "error" if cell.blocks_the_gate else "skipped", text, point.log_tail)
    elif cell.state == "unresolved":
        add_outcome(case, "skipped", f"cannot resolve: {point.reason or ''}")
    elif cell.state == "absent":
        add_outcome(case, "skipped", f"absent: {point.reason or ''}")
    elif not cell.ran:
        state = "newly broken" if cell.newly_broken else STATUS[point.status]
        add_outcome(case, "error", f"{state}: {point.reason or ''}", point.log_tail)
    elif cell.over:
        tag = "failure" if any(over.new for over in cell.over) else "skipped"
        add_outcome(case, tag, f"On {grid.card}, {'; '.join(matrix.overruns(cell))}")
    if point and cell.ran:
        bound = " or more (out of memory)" if cell.state == "oom" else ""
        lines = (f"{metric}: {value} bytes{bound} on {grid.card}" for metric, value in point.metrics.items())
        SubElement(case, "system-out").text = printable("\n".join(lines)[:_LONGEST_OUTPUT])


def _case(suite: Element, name: str, seconds: float = 0) -> Element:
    return SubElement(suite, "testcase", classname=suite.attrib["name"], name=one_line(name), time=f"{seconds:.2f}")


def add_outcome(case: Element, tag: str, message: str, output: str = "") -> None:
    SubElement(case, tag, message=one_line(message)).text = printable(output[-_LONGEST_OUTPUT:]) or None
