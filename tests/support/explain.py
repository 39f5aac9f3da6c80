"""Labs and trials for the scripts in explain/scripts."""

from pathlib import Path

from msgspec.structs import replace

from bisect_vram.envs.build import existing
from bisect_vram.experiment.experiment import Experiment
from bisect_vram.experiment.repros import load_repro
from bisect_vram.experiment.trial import Trial
from bisect_vram.results.options import Options

SCRIPTS = Path(__file__).parents[1] / "explain" / "scripts"
MIB = 1 << 20


def new_experiment(**options):
    return Experiment(Options(device="virtual:a100", **options))


def trial_of(experiment, script, env, version=None, metrics=("peak", "residual")):
    """With ``version``, the library in that folder of the scripts stands as installed."""
    workload, environment = load_repro(str(SCRIPTS / script), experiment.options, metrics=metrics), existing(env)
    if version:
        workload = replace(workload, env={"PYTHONPATH": str(SCRIPTS / version)}, folder=str(SCRIPTS / version))
        environment = replace(environment, packages={**environment.packages, "fit": version})
    return Trial(workload, environment, version or script, alone=True)
