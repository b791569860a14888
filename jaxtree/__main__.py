"""`python -m jaxtree`."""

from jaxtree.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
