"""GEO: family files on its download host, and its records in E-utilities."""

import gzip
from collections.abc import Iterator, Sequence
from typing import Any

from adaptiseq_wf.testing.catalog import Catalog, Run, Series
from adaptiseq_wf.testing.faults import Fault
from adaptiseq_wf.testing.files import Site
from adaptiseq_wf.testing.lookups import NOT_FOUND, Reply, surviving
from adaptiseq_wf.testing.server import Request

_UID_BASE = {"GSE": 200_000_000, "GSM": 300_000_000}


def downloads(site: Site, request: Request, fault: Fault) -> Reply:
    if request.path.endswith("/query/acc.cgi"):
        return _page(site.catalog, request.param("acc"))
    name = request.name.removesuffix("_family.soft.gz")
    series = site.catalog.series.get(name)
    path = f"/geo/series/GSE{name[3:-3]}nnn/{name}/soft/{name}_family.soft.gz"
    if series is None or request.path != path:
        return NOT_FOUND
    text = "".join(f"{line}\n" for line in _family(site.catalog, series, fault))
    return Reply(gzip.compress(text.encode(), mtime=0), "application/x-gzip")


def search(catalog: Catalog, accession: str, entry_type: str) -> list[str]:
    """Like the real search, this also finds a series' samples and a sample's series."""
    if accession in catalog.series:
        hits = [accession, *catalog.series[accession].all_samples]
    elif accession in catalog.geo_samples:
        hits = [name for name, one in catalog.series.items() if accession in one.all_samples]
        hits.append(accession)
    else:
        hits = []
    return [_uid(hit) for hit in hits if hit.startswith(entry_type)]


def summary(catalog: Catalog, uid: str) -> dict[str, Any]:
    accession = _accession(uid)
    series = catalog.series.get(accession)
    if series is None and accession not in catalog.geo_samples:
        return {"uid": uid, "error": "cannot get document summary"}
    samples = series.all_samples if series else {}
    return {
        "uid": uid,
        "accession": accession,
        "title": f"Made-up {accession}",
        "gse": ";".join(
            name[3:] for name, one in catalog.series.items() if accession in (name, *one.samples)
        ),
        "entrytype": accession[:3],
        "samples": [{"accession": name, "title": f"Made-up {name}"} for name in samples],
        "n_samples": len(samples),
        "relations": [],
        "extrelations": [
            {"relationtype": "SRA", "targetobject": experiment, "targetftplink": ""}
            for experiment in _experiments(catalog, accession)
        ],
    }


def linked_runs(catalog: Catalog, uid: str) -> Sequence[Run]:
    """What elink finds, which for a SuperSeries is nothing."""
    if series := catalog.series.get(_accession(uid)):
        return [run for runs in series.samples.values() for run in runs]
    return catalog.geo_samples.get(_accession(uid), ())


def _page(catalog: Catalog, name: str) -> Reply:
    if name not in catalog.geo_samples:
        return Reply("<html>Could not find a public or private accession</html>", "text/html")
    relations = "".join(
        f'<Relation type="{kind}" target="{target}"/>' for kind, target in _relations(catalog, name)
    )
    return Reply(
        '<MINiML xmlns="http://www.ncbi.nlm.nih.gov/geo/info/MINiML"><Sample>'
        f"<Accession>{name}</Accession><Type>{'SRA' if relations else 'RNA'}</Type>"
        f"{relations}</Sample></MINiML>",
        "text/xml",
    )


def _relations(catalog: Catalog, name: str) -> list[tuple[str, str]]:
    if name in catalog.originals:
        return [("Reanalysis of", catalog.originals[name])]
    link = "https://www.ncbi.nlm.nih.gov/sra?term="
    return [("SRA", link + one) for one in _experiments(catalog, name)]


def _family(catalog: Catalog, series: Series, fault: Fault) -> Iterator[str]:
    samples = series.all_samples
    yield from ("^DATABASE = GeoMiame", "!Database_name = Gene Expression Omnibus (GEO)")
    yield f"^SERIES = {series.accession}"
    yield "!Series_title = Made-up reads"
    yield f"!Series_geo_accession = {series.accession}"
    yield from (f"!Series_pubmed_id = {id}" for id in series.pubmed_ids)
    yield from (f"!Series_sample_id = {name}" for name in samples)
    yield from (f"!Series_relation = SuperSeries of: {one.accession}" for one in series.subseries)
    yield from ("^PLATFORM = GPL1", "!Platform_geo_accession = GPL1")
    for name, runs in surviving(list(samples.items()), fault):
        yield f"^SAMPLE = {name}"
        yield f"!Sample_title = Made-up {name}"
        yield f"!Sample_geo_accession = {name}"
        relations = _relations(catalog, name)
        yield f"!Sample_type = {'SRA' if relations else 'RNA'}"
        for key, value in runs[0].attributes.items() if runs else ():
            yield f"!Sample_characteristics_ch1 = {key}: {value}"
        yield from (f"!Sample_relation = {kind}: {target}" for kind, target in relations)
        if not relations:
            yield from ("!sample_table_begin", "ID_REF\tVALUE", "1\t7.5", "!sample_table_end")


def _experiments(catalog: Catalog, name: str) -> list[str]:
    if name in catalog.stale_links:
        return [catalog.stale_links[name]]
    return list(dict.fromkeys(run.experiment for run in catalog.geo_samples.get(name, ())))


def _uid(accession: str) -> str:
    return str(_UID_BASE[accession[:3]] + int(accession[3:]))


def _accession(uid: str) -> str:
    kind = {"2": "GSE", "3": "GSM"}.get(uid[:1])
    return f"{kind}{int(uid) - _UID_BASE[kind]}" if kind and uid.isdecimal() else ""
