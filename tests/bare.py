"""The PATH of a machine that has only Python, make and the programs that come with any Linux.

Run as a program, this links those into the folder that it is given.
"""

import shutil
import sys
from pathlib import Path

STANDARD = """
    awk basename bash cat chmod cmp cp cut date dd df diff dirname du echo env false find grep
    gunzip gzip head id kill ln ls make md5sum mkdir mkfifo mktemp mount mv nproc nsenter paste
    printenv printf readlink realpath rm rmdir sed seq setpriv setsid sh sleep sort stat tail tar
    tee test timeout touch tr true truncate umount uname uniq unshare wc which xargs yes zcat
"""


def link_standard_programs(folder):
    folder.mkdir()
    for program in filter(None, map(shutil.which, STANDARD.split())):
        (folder / Path(program).name).symlink_to(program)


if __name__ == "__main__":
    link_standard_programs(Path(sys.argv[1]))
