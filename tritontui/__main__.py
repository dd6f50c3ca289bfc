import sys

from tritontui.cli import main

sys.exit(main())
