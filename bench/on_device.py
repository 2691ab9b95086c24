"""Times Tenon beside PyTorch on one device, after checking that their results agree."""

import argparse
import json
import sys
from pathlib import Path

PARTS = ["calls", "memory", "products", "accuracy", "models"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--device", default="cuda", help="one that both libraries have")
    parser.add_argument("--tiny", action="store_true", help="small sizes, to try the scripts")
    parser.add_argument("--only", default="", help="the cases whose names contain this")
    parser.add_argument("--json", type=Path, help="also write the tables to this file")
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    import device_models  # It takes seconds to import PyTorch.
    import device_operators
    from device_session import Session

    session = Session(options.device, options.tiny, options.only, options.build)
    measures = {
        "calls": device_operators.small_calls,
        "memory": device_operators.memory_bound,
        "products": device_operators.products,
        "accuracy": device_models.accuracy,
        "models": device_models.speed,
    }
    print(session.describe(), flush=True)
    tables = []
    for part in options.parts:
        for table in measures[part](session):
            if table.rows:
                print(f"\n{table}", flush=True)
                tables.append(table.as_json())
    if options.json:
        options.json.write_text(json.dumps({"tables": tables, "failed": session.failed}, indent=2))
    if session.failed:
        sys.exit(f"failed: {'; '.join(session.failed)}")


if __name__ == "__main__":
    main()
