"""Train a seeded draw of transformers' and diffusers' architectures on the virtual GPU, and compare with the CPU.

python benchmarks/architectures.py ENVIRONMENT
"""

import argparse
from collections import Counter
from pathlib import Path

from sweeps import driver

COUNTS = {"text": 30, "vision": 14, "audio": 10, "diffusion": 10}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("environment", type=Path, help="an environment with transformers, diffusers and setuptools")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", metavar="GROUP/NAME")
    args = parser.parse_args()

    settings = {"seed": args.seed, "counts": COUNTS, "only": args.only}
    results = driver.sweep(args.environment, "architecture_cases.py", settings)
    for name, result in results.items():
        if "not drawn" in result:
            print(f"{name}: passed over, as it does not run shrunk on the CPU ({result['not drawn']})")
        else:
            print(f"{name}: " + (f"FAILED, {result['failure']}" if "failure" in result else f"loss {result['loss']}"))
    drawn = [result for result in results.values() if "not drawn" not in result]
    losses = Counter(result["loss"] for result in drawn if "failure" not in result)
    print(f"\n{losses.total()} of {len(drawn)} pass; {len(results) - len(drawn)} were passed over.")
    print(f"Losses: {dict(losses.most_common())}", flush=True)

    compared, different = driver.compare_allocations(args.environment, "architecture_cases.py", settings, results)
    for name, (with_layer, without) in different.items():
        print(f"{name}: {with_layer} with the value layer, {without} without")
    print(f"Allocations differ without the value layer in {len(different)} of {compared} steps.")


if __name__ == "__main__":
    main()
