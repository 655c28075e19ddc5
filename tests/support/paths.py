import os
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
MACHINES = CHECKOUT / "tests" / "data" / "machines"
# Kept between runs, for what is slow to fetch and is not under test.
DEV_CACHE = Path(os.environ.get("AI_ROCM_DEV_CACHE") or Path.home() / ".cache" / "ai-rocm-dev")
TOOLBOX = DEV_CACHE / "toolbox"
