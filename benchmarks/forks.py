"""Whether a repro gives the same bytes however it is started: cold, forked after torch or its libraries, or recorded.

python benchmarks/forks.py [REPRO ...] [--repo PACKAGE=PATH]

By default: the canonical repros that can be forked, and a seeded draw of the survey's scenarios.
"""

import argparse
import random
import sys

from msgspec.structs import replace

from bisect_vram import Options, Progress
from bisect_vram.experiment.experiment import Experiment, executor_here
from bisect_vram.experiment.repros import load_repro
from bisect_vram.experiment.trial import Trial, recorder_settings
from bisect_vram.results.metrics import LEFT_BEHIND
from bisect_vram.results.result import Point
from bisect_vram.runs.executor import Executor
from bisect_vram.versions.candidate import Candidate
from bisect_vram.workloads import scenarios

#: Each at a version that has its bug.
CANONICAL = {
    "tiny-lora": ["transformers==4.46.1"],
    "kbit-lora": ["transformers==4.46.1"],
    "kbit-prepare": ["peft==0.19.1", "transformers==4.46.3"],
    "sdxl-lora": [],
    "sdxl-finetune:single": ["sd-scripts@v0.7.1"],
    "sd3-te-deletion": ["diffusers==0.29.2"],
}
SCENARIOS = 12


def starts(name: str, options: Options, executor: Executor) -> dict[str, Point]:
    """The first run is forked as one of many versions would be. The second has all its libraries imported ahead."""
    workload, points = load_repro(name, options), {}
    package = workload.project or next(iter(workload.packages), "transformers")
    with Experiment(options, executor=executor) as experiment:
        first = Trial(workload, experiment.resolve(workload), name, Candidate(package=package, label=name))
        trial, points["forked"] = experiment.measure_mending(first)
    others = {
        "forked again": trial,
        "cold": replace(trial, sample=1),
        "recorded": replace(trial, alone=True, recorded=recorder_settings(workload, LEFT_BEHIND)),
    }
    with Experiment(options, executor=executor) as experiment:
        return points | dict(zip(others, experiment.measure(list(others.values())), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="REPRO")
    parser.add_argument("--repo", action="append", default=[], metavar="PACKAGE=PATH")
    given = parser.parse_args()
    drawn = random.Random(0).sample(
        scenarios.expand(["survey"], ["transformers", "peft", "trl", "diffusers"]), SCENARIOS
    )
    options = Options(device="virtual:h100", fresh=True, repos=dict(text.split("=", 1) for text in given.repo))
    executor, names, agreed = executor_here(options, Progress()), given.names or [*CANONICAL, *sorted(drawn)], 0
    for name in names:
        points = starts(name, replace(options, with_=CANONICAL.get(name, [])), executor)
        cold = points["cold"]
        different = [
            f"{start}: {metric} is {point.metrics.get(metric)}, and {size} cold"
            for start, point in points.items()
            for metric, size in cold.metrics.items()
            if point.metrics.get(metric) != size
        ]
        different += [f"{start}: {point.reason}" for start, point in points.items() if not point.ran]
        agreed += not different
        forked = "" if points["forked"].forked else " (it could not be forked)"
        print(f"{name}: {len(cold.metrics)} figures{forked}", *(different or ["the same"]), sep="\n  ", flush=True)
    executor.close()
    print(f"{agreed} of {len(names)} give the same bytes however they start.")
    sys.exit(agreed < len(names))


if __name__ == "__main__":
    main()
