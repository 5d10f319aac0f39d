"""Entry point of ``python -m hamembed``."""

from hamembed.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
