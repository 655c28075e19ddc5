"""Usage: interrupting.py SIGN COMMAND...

Runs the command in a console of its own, and presses Ctrl-C there once the file SIGN exists.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time

if sys.argv[1] != "inside":
    inside = [sys.executable, __file__, "inside", *sys.argv[1:]]
    done = subprocess.run(inside, input=b"", capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
    sys.stdout.buffer.write(done.stdout + done.stderr)
    sys.exit(done.returncode)

signal.signal(signal.SIGINT, lambda *_: None)
child = subprocess.Popen(sys.argv[3:])
while child.poll() is None and not os.path.exists(sys.argv[2]):
    time.sleep(0.1)
ctypes.windll.kernel32.GenerateConsoleCtrlEvent(signal.CTRL_C_EVENT, 0)
sys.exit(child.wait(60))
