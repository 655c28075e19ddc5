import sys
from pathlib import Path

from ai_rocm.layout import scripts_in, shipped

if shipped("envs").is_dir():
    from ai_rocm.cli.main import main

    sys.exit(main())
else:
    import subprocess

    # The copy inside an environment has neither the locks nor our tools; its launcher leads to them.
    sys.exit(subprocess.call([scripts_in(Path(sys.prefix)) / "ai-rocm", *sys.argv[1:]]))
