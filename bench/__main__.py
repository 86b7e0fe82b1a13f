"""Print the tables that docs/speed.md and docs/accuracy.md hold."""

import argparse
import importlib

DEFAULT = ("batches", "speed", "digits")
TABLES = (*DEFAULT, "features", "rows", "wide", "sensors", "statistics", "startup", "scale")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}")
    for table in parser.parse_args().tables or DEFAULT:
        if table not in TABLES:
            parser.error(f"there is no table {table!r}")
        importlib.import_module(f"bench.{table}").main()
