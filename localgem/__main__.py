import sys

from localgem.cli.main import main

sys.exit(main())
