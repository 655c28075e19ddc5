import sys

from ai_rocm.cli.main import main

sys.exit(main())
