"""The ``streamlsq`` command: parse, call the public API, print."""

import sys


def main() -> None:
    from streamlsq.extras import require  # noqa: PLC0415

    try:
        for module in ("click", "pyarrow"):
            require(module, "cli")
    except ModuleNotFoundError as error:
        sys.exit(f"streamlsq: {error}")
    from streamlsq.cli.commands import run  # noqa: PLC0415

    sys.exit(run(sys.argv[1:]))
