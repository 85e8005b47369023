"""`accelerate launch train.py ARGUMENTS` is `iht train ARGUMENTS`, on one device or many."""

import sys

from modeling_iht.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    sys.exit(main())
