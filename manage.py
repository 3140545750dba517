#!/usr/bin/env python3
from edgeserver.cli import main

if __name__ == "__main__":
    main()
