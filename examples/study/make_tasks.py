"""Prints the study's tasks as JSON Lines. Each row's `id` names its trials, wherever the row stands."""

import argparse
import json


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=200, help="how many tasks (default: 200)")
    for number in range(1, parser.parse_args().count + 1):
        print(json.dumps({"id": f"t{number:03}", "number": number, "factor": 100 + 7 * number}))


if __name__ == "__main__":
    main()
