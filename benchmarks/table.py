"""Print the `rows()` of each named module as a Markdown table, for `make bench` and `validate`."""

import sys
from importlib import import_module

if __name__ == "__main__":
    for name in sys.argv[1:]:
        print(f"\n### {name.rpartition('.')[2].capitalize()}\n")
        module = import_module(name)
        header = getattr(module, "HEADER", ("What", "Measured", "Target"))
        print(f"| {' | '.join(header)} |\n|---|---|---|", flush=True)
        for row in module.rows():
            print(f"| {' | '.join(row)} |", flush=True)
