"""Outside programs that fetch a whole file: wget, axel and ascp."""

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.system import subprocesses
from adaptiseq_wf.transfer.programs.ascp import Ascp
from adaptiseq_wf.transfer.programs.classic_tools import Axel, Wget, Wget2
from adaptiseq_wf.transfer.programs.runner import Program

__all__ = ["Program", "aspera", "classic"]


def classic(settings: Settings) -> Program:
    """wget, or axel with -p. Raises InputError if it is not installed."""
    if settings.parallel:
        return Axel(settings)
    version = subprocesses.version("wget").output
    return Wget2(settings, version) if "Wget2" in version else Wget(settings)


def aspera(settings: Settings) -> Program:
    """ascp. Raises InputError if it is not installed, or a key that was named is not there."""
    return Ascp(settings)
