"""Changes to the call in a script that takes a setting. The rest of the file stays as it is, to the byte."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping

#: How the calls that ``Seen.calls`` names are written.
_CALLED = {
    "trainer": re.compile(r"(?!.*(Lora|Peft|BitsAndBytes|Generation))\w*(Arguments|Args|Config)"),
    "model": re.compile(r"from_pretrained"),
    "pipeline": re.compile(r"to|enable_\w+_cpu_offload"),
}
_OTHER_NAMES = {"torch_dtype": "dtype"}


class Script:
    """Positions are those of the text as it was given, however many changes are made."""

    def __init__(self, text: str) -> None:
        self._mark = "\ufeff" * text.startswith("\ufeff")
        self._data = text.removeprefix("\ufeff").encode()
        self._tree = ast.parse(self._data)
        self._lines = self._data.splitlines(keepends=True)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._splices: list[tuple[int, int, str]] = []

    def text(self) -> str:
        data = self._data
        for start, end, text in sorted(self._splices, key=lambda splice: splice[:2])[::-1]:
            data = data[:start] + text.encode() + data[end:]
        return self._mark + data.decode()

    def call(self, what: str, line: int) -> ast.Call | None:
        calls = [
            node
            for node in ast.walk(self._tree)
            if isinstance(node, ast.Call)
            and node.lineno <= line <= (node.end_lineno or 0)
            and _CALLED[what].fullmatch(last_name(node.func))
        ]
        return calls[-1] if calls else None

    def set_keyword(self, call: ast.Call, name: str, code: str) -> None:
        if given := keyword(call, name):
            self._splices.append((self._start(given), self._end(given), code))
            return
        arguments: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        last = max(arguments, key=self._end, default=None)
        if last is None:
            self._splices.append((self._end(call) - 1, self._end(call) - 1, f"{name}={code}, "))
            return
        gap = self._newline + self._indent(last) if last.lineno > call.lineno else " "
        self._splices.append((self._end(last), self._end(last), f",{gap}{name}={code}"))

    def add_imports(self, statements: Iterable[str], before: ast.Call) -> None:
        """After the last import above the call, since a script may set variables ahead of its imports."""
        imports = [
            n for n in self._tree.body if isinstance(n, ast.Import | ast.ImportFrom) and n.lineno < before.lineno
        ]
        bound = {alias.asname or alias.name for node in imports for alias in node.names}
        at = sum(map(len, self._lines[: imports[-1].end_lineno])) if imports else 0
        for statement in statements:
            if statement.split()[-1] not in bound and (at, at, statement + self._newline) not in self._splices:
                self._splices.append((at, at, statement + self._newline))

    def pipeline_of(self, call: ast.Call) -> tuple[ast.stmt, str] | None:
        """The statement that puts a pipeline on the card, and the pipeline's name."""
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Expr | ast.Assign) and node.value is call and isinstance(call.func, ast.Attribute):
                named = node.targets[0] if isinstance(node, ast.Assign) else call.func.value
                starts_its_line = len(self._indent(node)) == node.col_offset
                if isinstance(named, ast.Name | ast.Attribute) and starts_its_line:
                    return node, ast.unparse(named)
        return None

    def place_pipeline(self, call: ast.Call, calls: Mapping[str, str]) -> None:
        """``calls`` are made on the pipeline before it is placed. That named ``placement`` replaces ``call``."""
        found = self.pipeline_of(call)
        assert found and isinstance(call.func, ast.Attribute)
        (statement, name), made = found, call.func.value
        placement = calls.get("placement") or self._slice(self._end(made), self._end(call)).lstrip(") \t\r\n\\.")
        lines = [f"{name}.{code}" for setting, code in calls.items() if setting != "placement"] + [
            f"{name}.{placement}"
        ]
        if ast.unparse(made) != name:
            lines.insert(0, f"{name} = {self._slice(self._start(made), self._end(made))}")
        text = (self._newline + self._indent(statement)).join(lines)
        self._splices.append((self._start(statement), self._end(statement), text))

    def _slice(self, start: int, end: int) -> str:
        return self._data[start:end].decode()

    def _start(self, node: ast.expr | ast.stmt) -> int:
        return sum(map(len, self._lines[: node.lineno - 1])) + node.col_offset

    def _end(self, node: ast.expr | ast.stmt | ast.keyword) -> int:
        return sum(map(len, self._lines[: (node.end_lineno or 1) - 1])) + (node.end_col_offset or 0)

    def _indent(self, node: ast.expr | ast.stmt | ast.keyword) -> str:
        line = self._lines[node.lineno - 1].decode()
        return line[: len(line) - len(line.lstrip())]


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg in (name, _OTHER_NAMES.get(name, name))), None)


def last_name(node: ast.expr) -> str:
    """``batch``, of ``args.batch`` or ``config["batch"]``."""
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
        return str(node.slice.value)
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
