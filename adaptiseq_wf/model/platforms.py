"""Sequencing platforms, under the names that ENA and the nf-core pipelines use."""

import re

LONG_READS = ("OXFORD_NANOPORE", "PACBIO_SMRT")
_SPELLINGS = {
    "NANOPORE": "OXFORD_NANOPORE",
    "ONT": "OXFORD_NANOPORE",
    "PACBIO": "PACBIO_SMRT",
    "IONTORRENT": "ION_TORRENT",
    **dict.fromkeys(("NA", "N_A", "UNKNOWN", "UNSPECIFIED"), ""),
}


def platform_name(text: str) -> str:
    """The usual name of a platform as GSA or a person spells it, or "" if it is not known."""
    name = "_".join(re.findall(r"[A-Z0-9]+", text.upper()))
    return _SPELLINGS.get(name, name)
