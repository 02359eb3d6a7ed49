import sys

from maetad_baselines.cli import main

if __name__ == "__main__":
    sys.exit(main())
