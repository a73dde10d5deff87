"""The same as `sam-isa train`."""

import sys

from sam_isa_plugins.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
