"""`python -m sospf`."""

import sys

from sospf.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
