"""Runs as efetch describes them: the runinfo table and the full XML."""

from collections.abc import Collection, Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from adaptiseq_wf.testing.catalog import File, Run
from adaptiseq_wf.testing.lookups import csv_text

_RUNINFO = (
    "Run,ReleaseDate,LoadDate,spots,bases,spots_with_mates,avgLength,size_MB,AssemblyName,"
    "download_path,Experiment,LibraryName,LibraryStrategy,LibrarySelection,LibrarySource,"
    "LibraryLayout,InsertSize,InsertDev,Platform,Model,SRAStudy,BioProject,Study_Pubmed_id,"
    "ProjectID,Sample,BioSample,SampleType,TaxID,ScientificName,SampleName,g1k_pop_code,source,"
    "g1k_analysis_group,Subject_ID,Sex,Disease,Tumor,Affection_Status,Analyte_Type,"
    "Histological_Type,Body_Site,CenterName,Submission,dbgap_study_accession,Consent,RunHash,"
    "ReadHash"
)
_PUBLISHED = "2024-01-01 00:00:00"


def runinfo(runs: Iterable[Run]) -> str:
    return csv_text(_RUNINFO, map(_row, runs)) + "\n"


def _row(run: Run) -> dict[str, object]:
    public = run.ncbi != "controlled"
    return {
        "Run": run.accession,
        "ReleaseDate": _PUBLISHED,
        "spots": run.spots,
        "bases": run.bases,
        "spots_with_mates": run.reads[1][0] if len(run.reads) == 2 else 0,
        "avgLength": run.bases // run.spots,
        "size_MB": run.bases >> 20,
        "AssemblyName": run.assembly,
        "download_path": run.lite.url if public else "",
        "Experiment": run.experiment,
        "LibraryStrategy": run.library_strategy,
        "LibrarySelection": "cDNA",
        "LibrarySource": run.library_source,
        "LibraryLayout": run.library_layout,
        "Platform": "ILLUMINA",
        "Model": "Illumina NovaSeq 6000",
        "SRAStudy": run.study,
        "BioProject": run.project,
        "Sample": run.sample,
        "BioSample": run.biosample,
        "TaxID": 32630,
        "ScientificName": "synthetic construct",
        "SampleName": run.geo_sample or run.sample,
        "CenterName": "NOWHERE, A MADE-UP CENTRE",
        "Submission": run.submission,
        "dbgap_study_accession": "" if public else "phs000001",
        "Consent": "public" if public else "GRU",
        # These look like checksums of the file, and are not.
        "RunHash": "A1" * 16,
        "ReadHash": "B2" * 16,
    }


def package_set(
    experiments: Iterable[Sequence[Run]], error: str = "", unlisted: Collection[Run] = ()
) -> str:
    """The files of the `unlisted` runs are left to the locator."""
    root = Element("EXPERIMENT_PACKAGE_SET")
    root.extend(_package(runs, unlisted) for runs in experiments)
    if error:
        SubElement(root, "Error").text = error
    return f'<?xml version="1.0" encoding="UTF-8" ?>\n{tostring(root, encoding="unicode")}\n'


def _package(runs: Sequence[Run], unlisted: Collection[Run]) -> Element:
    first = runs[0]
    package = Element("EXPERIMENT_PACKAGE")
    experiment = _record(package, "EXPERIMENT", first.experiment, first.geo_sample)
    _texts(experiment, TITLE=first.title)
    _record(experiment, "STUDY_REF", first.study)
    design = SubElement(experiment, "DESIGN")
    _record(design, "SAMPLE_DESCRIPTOR", first.sample)
    library = _texts(
        SubElement(design, "LIBRARY_DESCRIPTOR"),
        LIBRARY_STRATEGY=first.library_strategy,
        LIBRARY_SOURCE=first.library_source,
        LIBRARY_SELECTION="cDNA",
    )
    SubElement(SubElement(library, "LIBRARY_LAYOUT"), first.library_layout)
    maker = SubElement(SubElement(experiment, "PLATFORM"), "ILLUMINA")
    _texts(maker, INSTRUMENT_MODEL="Illumina NovaSeq 6000")
    _record(package, "SUBMISSION", first.submission)
    study = _record(package, "STUDY", first.study, BioProject=first.project)
    _texts(SubElement(study, "DESCRIPTOR"), STUDY_TITLE="Made-up reads")
    links = SubElement(study, "STUDY_LINKS") if first.pubmed_ids else study
    for id in first.pubmed_ids:
        _texts(SubElement(SubElement(links, "STUDY_LINK"), "XREF_LINK"), DB="pubmed", ID=id)
    add_sample(package, first)
    run_set = SubElement(package, "RUN_SET", runs=str(len(runs)))
    for run in runs:
        _run(run_set, run, with_files=run not in unlisted)
    return package


def add_sample(parent: Element, run: Run) -> None:
    geo = run.geo_sample
    sample = _record(parent, "SAMPLE", run.sample, geo, BioSample=run.biosample, GEO=geo)
    _texts(sample, TITLE=run.title)
    _texts(
        SubElement(sample, "SAMPLE_NAME"), TAXON_ID="32630", SCIENTIFIC_NAME="synthetic construct"
    )
    attributes = SubElement(sample, "SAMPLE_ATTRIBUTES")
    for name, value in run.attributes.items():
        _texts(SubElement(attributes, "SAMPLE_ATTRIBUTE"), TAG=name, VALUE=value)


def _run(run_set: Element, run: Run, *, with_files: bool) -> None:
    public = run.ncbi != "controlled"
    element = _record(run_set, "RUN", run.accession)
    element.attrib |= {
        "total_spots": str(run.spots),
        "total_bases": str(run.bases),
        "load_done": "true",
        "published": _PUBLISHED,
        "is_public": "true",
        "cluster_name": "public" if public else "dbgap",
        **({"assembly": run.assembly} if run.assembly else {}),
    }
    SubElement(element, "EXPERIMENT_REF", accession=run.experiment)
    if run.loader_options:
        attribute = SubElement(SubElement(element, "RUN_ATTRIBUTES"), "RUN_ATTRIBUTE")
        _texts(attribute, TAG="options", VALUE=run.loader_options)
    if public and (with_files or run.originals):
        files = SubElement(element, "SRAFiles")
        for file in run.originals:
            kind = "10X Genomics bam file" if file.name.endswith(".bam") else "fastq"
            _file(files, run, file, file.name, kind, "Original")
    if public and with_files:
        if run.ncbi == "full":
            _file(files, run, run.sra, run.accession, "SRA Normalized")
        _file(files, run, run.lite, f"{run.accession}.lite", "SRA Lite")
    table = SubElement(element, "Statistics", nreads=str(len(run.reads)), nspots=str(run.spots))
    for index, (count, length) in enumerate(run.reads):
        SubElement(
            table, "Read", index=str(index), count=str(count), average=str(length), stdev="0"
        )


def _file(
    files: Element, run: Run, file: File, name: str, kind: str, group: str = "Primary ETL"
) -> None:
    element = SubElement(
        files,
        "SRAFile",
        {"md5": file.listed[1]} if run.checksums else {},
        cluster="public",
        filename=name,
        url=file.url,
        size=str(file.listed[0]),
        semantic_name=kind,
        supertype=group,
        sratoolkit="0" if group == "Original" else "1",
    )
    for url, egress, access in (
        (f"s3://stand-in/{name}", "s3.us-east-1", "aws identity"),
        (file.url, "worldwide", "anonymous"),
    ):
        SubElement(
            element, "Alternatives", url=url, free_egress=egress, access_type=access, org="AWS"
        )


def _record(parent: Element, tag: str, accession: str, alias: str = "", **others: str) -> Element:
    element = SubElement(parent, tag, accession=accession, alias=alias or accession)
    identifiers = _texts(SubElement(element, "IDENTIFIERS"), PRIMARY_ID=accession)
    for namespace, value in others.items():
        if value:
            SubElement(identifiers, "EXTERNAL_ID", namespace=namespace).text = value
    return element


def _texts(parent: Element, **children: str) -> Element:
    for tag, text in children.items():
        SubElement(parent, tag).text = text
    return parent
