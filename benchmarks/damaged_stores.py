"""Delete, and then cut short, every file of a small store of each kind of analysis.

    python tests/support/make_stores.py FOLDER    # with this argand, or with an earlier release
    python benchmarks/damaged_stores.py FOLDER

`status`, `stage2` and `export` must each give the right numbers or a refusal that names the file,
and the command that the refusal advises must restore the result. That takes about an hour of CPU.
With --share, the other files go only through the check that all readers make. FOLDER is left as it
is.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

from support.store_damage import Trials, cut, delete, store_files

from argand.datasets.store import DamageError, require_undamaged


def is_named(trials: Trials, name: str, spoil) -> bool:
    """Whether the check that every reader makes first names the spoiled file."""
    spoil(trials.backup / name)
    try:
        require_undamaged(trials.backup)
    except DamageError as error:
        return f"{name} is" in str(error)
    finally:
        shutil.copy(trials.store / name, trials.backup / name)
    return False


def sweep(config: Path, share: float, seed: int) -> Counter:
    trials, counts = Trials(config), Counter(failed=0)
    cases = list(product(store_files(config), (delete, cut)))
    for name, spoil in cases:
        counts["damages"] += 1
        if not is_named(trials, name, spoil):
            counts["failed"] += 1
            print(f"NOT NAMED: {spoil.__name__} {name}")
    for name, spoil in random.Random(seed).sample(cases, round(share * len(cases))):
        try:
            trials.repair(trials.damage(name, spoil)[0])
            counts["through the commands, and repaired"] += 1
        except AssertionError as error:
            counts["failed"] += 1
            print(f"FAILED: {spoil.__name__} {name}: {str(error):.500}")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--share", type=float, default=1.0, help="to take through the commands")
    parser.add_argument("--seed", type=int, default=1)
    options, failed = parser.parse_args(), 0
    for config in sorted(options.folder.glob("*/analysis.toml")):
        start = time.process_time()
        with tempfile.TemporaryDirectory() as scratch:
            copy = shutil.copytree(config.parent, Path(scratch) / "analysis")
            counts = sweep(copy / config.name, options.share, options.seed)
        failed += counts["failed"]
        seconds = time.process_time() - start
        print(f"{config.parent.name}: {dict(counts)}, {seconds:.0f} s of CPU", flush=True)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
