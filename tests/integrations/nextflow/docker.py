"""Stands in for docker: `docker.py HIDDEN run ... IMAGE COMMAND` runs the command in bubblewrap.

Of the folder HIDDEN, the command sees only what the options -v mount.
"""

import os
import sys
from itertools import pairwise

hidden, verb, *words = sys.argv[1:]
if verb == "run":
    image = next(n for n, word in enumerate(words) if word.endswith("/reads:1"))
    options = list(pairwise(words[:image]))
    mounts = [value.split(":")[:2] for flag, value in options if flag == "-v"]
    binds = [word for mount in mounts for word in ("--bind", *mount)]
    sandbox = ["--dev-bind", "/", "/", "--tmpfs", hidden, *binds, "--chdir", dict(options)["-w"]]
    os.execvp("bwrap", ["bwrap", *sandbox, *words[image + 1 :]])
