"""Made-up data under the real accessions that `doctor` asks about."""

import re
from typing import TYPE_CHECKING, Any

from adaptiseq_wf.testing.catalog import Catalog
from adaptiseq_wf.testing.server import Request

if TYPE_CHECKING:
    from adaptiseq_wf.testing.archive import Archive

_SERIES, _SAMPLE, _UMBRELLA, _STUDY = "GSE142485", "GSM4230288", "PRJNA988804", "E-MTAB-5061"
_RUNS: dict[str, dict[str, Any]] = {
    "ERR12477684": {"study": "ERP017126"},
    "SRR053325": {"experiment": "SRX26261721", "sample": "SAMN09847839", "project": "PRJNA475187"},
    "CRR311377": {"study": "CRA004720", "project": "PRJCA040882", "cloud": True},
    "CRR9032890": {"study": "CRA032890", "links": "none", "folder": "1"},
    "HRR9000150": {"study": "HRA000150"},
}
_NAMES = {
    *(_SERIES, _SAMPLE, _UMBRELLA, _STUDY, f"3{_SAMPLE[3:]:0>8}", *_RUNS),
    *(name for given in _RUNS.values() for name in given.values()),
} - {"none", "1"}


def add_if_asked(archive: "Archive", catalog: Catalog, request: Request) -> None:
    """The examples appear only when asked for, so they clash with nothing that a test adds."""
    if catalog.has_examples:
        return
    text = " ".join([request.path, *(one for all_ in request.params.values() for one in all_)])
    if _NAMES.isdisjoint(re.findall(r"[\w-]+", text)):
        return
    catalog.has_examples = True
    for name, given in _RUNS.items():
        if name not in catalog.runs and not catalog.find([given.get("study", "")]):
            archive.add_run(name, size=1000, attributes={"tissue": "liver"}, **given)
    if _SERIES not in catalog.series:
        archive.add_series(_SERIES, {_SAMPLE: catalog.find(["SRR053325"])})
    catalog.umbrellas.setdefault(_UMBRELLA, ["PRJNA475187"])
    catalog.array_express.setdefault(_STUDY, catalog.find(["ERR12477684"]))
