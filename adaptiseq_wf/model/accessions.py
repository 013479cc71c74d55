"""The kinds of accession, told apart by their form."""

import re
from enum import Enum
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.samples import NamedSample


class Kind(Enum):
    RUN = r"[EDS]RR\d{6,}"
    EXPERIMENT = r"[EDS]RX\d{6,}"
    SAMPLE = r"[EDS]RS\d{6,}"
    STUDY = r"[EDS]RP\d{6,}"
    BIOPROJECT = r"PRJ[EDN][A-Z]\d+"
    BIOSAMPLE = r"SAM[EDN][A-Z]?\d+"
    SUBMISSION = r"[EDS]RA\d{6,}"
    ARRAY_EXPRESS = r"E-[A-Z]{4}-\d+"
    GEO_SERIES = r"GSE\d+"
    GEO_SAMPLE = r"GSM\d+"
    GSA_PROJECT = r"PRJC[A-Z]\d+"
    GSA_DATASET = r"CRA\d+"
    GSA_SAMPLE = r"SAMC\d+"
    GSA_EXPERIMENT = r"CRX\d+"
    GSA_RUN = r"CRR\d+"
    GSA_HUMAN = r"HR[AXR]\d+"


_ANY_KIND = re.compile("|".join(f"(?P<{kind.name}>{kind.value})" for kind in Kind), re.ASCII)


def kind_of(accession: str) -> Kind | None:
    match = _ANY_KIND.fullmatch(accession)
    return Kind[match.lastgroup] if match and match.lastgroup else None


class Request(Struct, frozen=True):
    """What the user asked for: accessions in first-seen order, and entries that are none."""

    accessions: tuple[str, ...]
    malformed: tuple[Failure, ...] = ()
    lists: tuple[Path, ...] = ()  # the files that they were read from
    samples: tuple[NamedSample, ...] = ()
    where: tuple[str, ...] = ()


def is_gsa(accession: str) -> bool:
    kind = kind_of(accession)
    return kind is not None and kind.name.startswith("GSA")
