"""Usage: faulty_planner.py ARCHIVE ARGUMENT...

Runs the resolver. As the planner it lists the calls that it gets in $STANDIN/heard, and just before the call
that $FAULT_AT names it sends itself and the real planner the signal $FAULT.
"""

import os
import re
import subprocess
import sys

if sys.argv[2:] != ["launch", "serve"]:
    os.execv(sys.argv[1], sys.argv[1:])
planner, pending = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, bufsize=0), b""
while chunk := os.read(0, 1 << 16):
    *messages, pending = (pending + chunk).split(b"\0)\0")
    for message in messages:
        name = re.findall(rb"\0:([^\0]*)", message)[2].decode()
        with open(os.environ["STANDIN"] + "/heard", "a") as heard:
            print(name, file=heard)
        if name == os.environ.get("FAULT_AT"):
            for pid in (planner.pid, os.getpid()):
                os.kill(pid, int(os.environ["FAULT"]))
        planner.stdin.write(message + b"\0)\0")
        if name == "finish":
            sys.exit(planner.wait())
