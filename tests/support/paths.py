"""Where the tests find their files."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = ROOT / "tests" / "reference"
STORES = ROOT / "tests" / "stores"
