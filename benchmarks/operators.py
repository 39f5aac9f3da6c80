"""Compare the virtual GPU's values with the CPU's, over PyTorch's operator samples.

python benchmarks/operators.py ENVIRONMENT
"""

import argparse
from collections import Counter
from pathlib import Path

from sweeps import driver


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("environment", type=Path, help="a virtual environment with torch and numpy")
    parser.add_argument("--samples", type=int, default=3, help="for each operator and dtype")
    parser.add_argument("--only", nargs="+", metavar="OPERATOR")
    args = parser.parse_args()

    settings = {"samples": args.samples, "only": args.only}
    results = driver.sweep(args.environment, "operator_cases.py", settings)
    totals: Counter[str] = Counter()
    for name, result in results.items():
        verdicts = result.get("verdicts", {"": result.get("failure")})
        totals.update("raises" if verdict.startswith("raises") else verdict for verdict in verdicts.values())
        unusual = {verdict: key for key, verdict in verdicts.items() if verdict not in ("true", "shape only")}
        for verdict, key in unusual.items():
            print(f"{name} [{key}]: {verdict}")
    print(f"\n{len(results)} operators, {totals.total()} samples: {dict(totals.most_common())}", flush=True)

    compared, different = driver.compare_allocations(args.environment, "operator_cases.py", settings, results)
    for name, (with_layer, without) in different.items():
        print(f"{name}: {with_layer} with the value layer, {without} without")
    print(f"Allocations differ without the value layer in {len(different)} of {compared} samples.")


if __name__ == "__main__":
    main()
