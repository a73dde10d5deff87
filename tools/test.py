"""The same as `sam-isa test`."""

import sys

from sam_isa_plugins.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["test", *sys.argv[1:]]))
