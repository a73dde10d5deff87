import sys

from .cli.main import main_of_own_process

if __name__ == "__main__":
    sys.exit(main_of_own_process())
