"""``fit``: whether a whole run fits the card and what would make it, or the largest value of a setting that does."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ...results.options import Options
from ...support.errors import InputError
from ...support.progress import Progress
from ...versions.packages import normalize
from ..finish import Answer, measuring_command
from ..start import Repro, only_name
from .vary import largest_value
from .whole import whole_run


@measuring_command
def fit(
    repro: Repro | None = None,
    *,
    vary: str | None = None,
    keep: Sequence[str] = (),
    command: str | None = None,
    package: str | None = None,
    versions_range: str | None = None,
    env: str | os.PathLike[str] | None = None,
    args: Sequence[str] = (),
    options: Options | None = None,
    progress: Progress | None = None,
) -> Answer:
    """Without ``vary``: does the whole run fit, and if not, what makes it? No remedy changes a setting in ``keep``.

    ``vary`` is ``NAME=A..B``. Each value takes the place of ``{NAME}`` in ``args`` and in ``command``, or else of the
    key ``NAME`` in a config file that they name.
    """
    options, name, package = options or Options(), only_name(repro, command), package and normalize(package)
    if vary is None and (package or versions_range):
        raise InputError("--package goes with --vary.", "To try one version, add --with PACKAGE==VERSION.")
    if vary is None:
        return whole_run(name, [keep] if isinstance(keep, str) else keep, env, args, options, progress)
    if keep:
        raise InputError("--keep protects a setting from remedies, and --vary looks for none.")
    return largest_value(name, vary, package, versions_range, env, args, options, progress)
