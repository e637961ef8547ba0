"""``python -m argand``."""

from argand.cli import main

if __name__ == "__main__":
    main()
