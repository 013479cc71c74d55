"""--lock: a second folder gets the first one's reads, or fails; --update-lock takes the new."""

import csv
import re
import signal
from pathlib import Path

import pytest

from adaptiseq_wf import Cause, InputError, cite
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.testing import Archive, Link

NCBI = ("eutils", "sdl")


@pytest.fixture
def lock(tmp_path):
    return tmp_path / "reads.lock.tsv"


@pytest.fixture
def runs(archive):
    samples = {1: ("SAMN01", "liver"), 2: ("SAMN01", "liver"), 3: ("SAMN02", "brain")}
    return [
        archive.add_run(
            f"SRR000000{n}", size=3000, sample=id, project="PRJNA1", attributes={"tissue": tissue}
        )
        for n, (id, tissue) in samples.items()
    ]


@pytest.fixture
def locked(fetch, lock, tmp_path):
    """`locked(folder, ...)` fetches the project, unless accessions are given."""

    def run(folder, *accessions, **options):
        return fetch(*accessions or ["PRJNA1"], output=tmp_path / folder, lock=lock, **options)

    return run


@pytest.fixture
def sra_tools(needs):
    needs("fasterq-dump", "latf-load")


def rows(lock):
    with lock.open() as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def locked_runs(lock):
    return sorted({row["run"] for row in rows(lock) if row["file"]})


def reads(result):
    return {path.name: path.read_bytes() for paths in result.paths.values() for path in paths}


def causes(result):
    return {failure.id: failure.cause for failure in result.failed}


def asked_for_runs(archive):
    """Sample attributes are not asked of ENA's table of runs, or of NCBI's locator."""
    return [r for r in archive.lookups if "fastq_md5" in str(r) or r.host == "sdl"]


def gain(archive, **more):
    return archive.add_run("SRR0000004", size=3000, sample="SAMN02", project="PRJNA1", **more)


def test_the_lock_is_the_same_bytes_for_the_same_question(runs, locked, lock, tmp_path, command):
    locked("a")
    first = lock.read_bytes()
    lock.unlink()
    locked("b", batch_runs=1, merge="sa")
    assert lock.read_bytes() == first
    assert not re.search(rb"\d{4}-\d\d-\d\d", first) and str(tmp_path).encode() not in first
    assert [(r["file"], r["md5"]) for r in rows(lock)] == [
        (file.name, file.md5) for run in runs for file in run.files
    ]
    assert command("download", "--manifest", lock, "-o", "c").returncode == 0
    assert (tmp_path / "c" / runs[2].files[1].name).read_bytes() == runs[2].files[1].data


def test_covered_accessions_are_not_looked_up_and_new_ones_are_added(archive, runs, locked, lock):
    first = locked("a")
    assert asked_for_runs(archive)
    gain(archive)
    archive.requests.clear()
    second = locked("b")
    assert reads(second) == reads(first) and not asked_for_runs(archive)
    assert second.metadata == [row | {"first_public": ""} for row in first.metadata]

    archive.add_run("SRR0000009", size=3000, project="PRJNA2")
    assert len(locked("b", "PRJNA1", "PRJNA2").delivered) == 4
    assert locked_runs(lock) == [*(run.accession for run in runs), "SRR0000009"]


def test_a_folder_that_has_a_further_run_follows_the_lock(archive, runs, locked, fetch, tmp_path):
    wanted = reads(locked("a", merge="sa"))
    new = gain(archive)
    fetch("PRJNA1", output=tmp_path / "b", merge="sa")
    assert reads(locked("b", merge="sa")) == wanted
    assert new.accession not in (tmp_path / "b/samplesheet.csv").read_text()
    assert (tmp_path / "b" / new.files[0].name).exists()


def test_a_new_accession_gets_the_locked_files_of_its_run(runs, locked):
    locked("a")
    runs[0].files[0].change()
    assert causes(locked("b", "SAMN01")) == {"SRR0000001": Cause.LOCKED}


@pytest.mark.parametrize("change", ["replaced", "withdrawn", "missing"])
@pytest.mark.parametrize("database", ["ena", "any"])
def test_bytes_that_cannot_be_had_fail_and_get_no_other_copy(
    archive, runs, locked, lock, tmp_path, change, database, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")  # With no sra-tools, -d any takes ENA's files.
        locked("a", database=database)
    before = lock.read_bytes()
    if change == "replaced":
        runs[0].files[0].change()
    else:
        archive.plan(runs[0].files[0].name, 404, always=True)
        runs[0].ena = "absent" if change == "withdrawn" else runs[0].ena

    result = locked("b", database=database)

    assert causes(result) == {"SRR0000001": Cause.LOCKED} and len(result.delivered) == 2
    assert not list((tmp_path / "b").glob("SRR0000001_1.fastq.gz"))
    assert not any(name.startswith("SRR0000001") and "fastq" not in name for name in archive.sent)
    assert lock.read_bytes() == before


def test_another_address_for_the_same_md5_is_fine(archive, runs, locked, lock):
    wanted, before = reads(locked("a")), lock.read_bytes()
    archive.move(runs[0].files[0], "/vol1/fastq/elsewhere")
    assert reads(locked("b")) == wanted and lock.read_bytes() == before


def test_a_colleague_uses_their_own_mirror_and_never_sees_a_login(archive, runs, locked, lock):
    with_login = archive.settings["ena_files_url"].replace("//", "//me:hunter22@")
    wanted = reads(locked("a", ena_files_url=with_login))
    assert b"hunter22" not in lock.read_bytes()
    with Archive() as mirror:
        for run in runs:
            mirror.add_run(run.accession, size=3000)
        archive.sent.clear()
        assert reads(locked("b", ena_files_url=mirror.settings["ena_files_url"])) == wanted
    assert not archive.sent


def test_with_a_filled_cache_no_host_need_answer(
    archive, runs, locked, tmp_path, sra_tools, monkeypatch
):
    gain(archive, ena="no-fastq")
    options = {"cache": tmp_path / "cache", "merge": "sa", "where": "run!=SRR0000002"}
    wanted = reads(locked("a", **options))
    for host in ("ena", *NCBI, "ena-files", "ncbi-files"):
        archive.plan(host, 503, always=True)
    archive.sent.clear()
    result = locked("b", **options)
    assert result.ok and reads(result) == wanted and not archive.sent


def test_the_copy_that_was_delivered_is_locked(archive, runs, locked, lock, sra_tools):
    archive.plan(runs[0].files[0].name, 404, always=True)
    first = locked("a", include_technical=False)
    [row] = (row for row in rows(lock) if row["run"] == "SRR0000001")
    assert (row["source"], row["convert"], row["md5"]) == ("ncbi", "fastq.gz", runs[0].sra.md5)
    archive.lift()
    archive.sent.clear()
    assert reads(locked("a")) == reads(first) and not archive.sent
    assert reads(locked("b")) == reads(first)
    before = lock.read_bytes()
    assert not locked("c", update_lock=True).changes and lock.read_bytes() == before
    runs[0].sra.change()
    assert [one.kind for one in locked("a", update_lock=True).changes] == ["replaced"]
    assert runs[0].sra.md5 in lock.read_text()


def test_a_folder_that_has_switched_takes_the_locked_copy_and_keeps_its_own(
    archive, runs, locked, fetch, tmp_path, sra_tools
):
    wanted = reads(locked("a"))
    archive.plan(runs[0].files[0].name, 404, always=True)
    fetch("PRJNA1", output=tmp_path / "b")
    archive.lift()
    assert reads(locked("b")) == wanted
    assert len(list((tmp_path / "b").glob("SRR0000001*.kept-1"))) == 2


def test_a_lesser_copy_is_not_locked(archive, runs, locked, lock, sra_tools):
    gain(archive, ena_qualities="Q30")
    for service in NCBI:
        archive.plan(service, 503, always=True)
    assert Flag.QUALITIES_UNCHECKED in locked("a").delivered[-1].flags
    assert locked_runs(lock) == [run.accession for run in runs]
    archive.lift()
    assert Flag.NCBI_FOR_QUALITIES in locked("b").delivered[-1].flags
    assert rows(lock)[-1]["source"] == "ncbi" and rows(lock)[-1]["complete"] == "true"


def test_a_run_with_no_files_fails_for_everyone_until_it_has_some(archive, runs, locked, lock):
    late = gain(archive, ena="no-fastq", ncbi="controlled")
    failed = {"SRR0000004": Cause.CONTROLLED, "SAMN02": Cause.MERGE}
    assert causes(locked("a", merge="sa")) == causes(locked("b", merge="sa")) == failed
    archive.add_run("SRR0000005", size=3000, project="PRJNA1")
    late.ena = "fastq"
    assert locked("b", merge="sa").ok
    assert locked_runs(lock) == [run.accession for run in (*runs, late)]
    assert {row["accession"] for row in rows(lock)} == {"PRJNA1"}


def test_a_file_with_no_md5_at_the_archive_is_locked_by_ours(archive, locked, lock):
    run = archive.add_run("CRR0000001", "single", 3000, checksums=False)
    locked("a", run)
    assert rows(lock)[0]["md5"] == run.files[0].md5
    archive.sent.clear()
    assert locked("a", run).delivered[0].origin == "present" and not archive.sent
    data = run.files[0].data
    run.files[0].change(data[:4] + b"\1" + data[5:])  # Only the date in its header differs.
    assert causes(locked("b", run)) == {run.accession: Cause.LOCKED}


def test_where_is_pinned_until_it_changes(archive, runs, locked, lock):
    locked("a", where="tissue=brain")
    runs[0].attributes["tissue"], runs[2].attributes["tissue"] = "brain", "heart"
    assert [one.id for one in locked("b", where="Tissue = brain").delivered] == ["SRR0000003"]
    assert [one.id for one in locked("b", where="tissue=liver").delivered] == ["SRR0000002"]
    assert locked_runs(lock) == ["SRR0000002"]
    assert len(locked("b").delivered) == 3


def test_an_accession_of_which_no_run_was_chosen_is_covered_too(archive, runs, locked):
    locked("a", *runs, where="tissue=brain")
    runs[0].attributes["tissue"] = "brain"
    archive.requests.clear()
    assert len(locked("b", *runs, where="tissue=brain").delivered) == 1
    assert not asked_for_runs(archive)


def test_a_run_that_an_outage_kept_from_the_test_is_not_chosen_for_good(
    archive, runs, locked, lock
):
    gain(archive, ena="no-fastq", attributes={"tissue": "brain"})
    archive.plan("sdl", 503, always=True)
    archive.plan("eutils/efetch", 503, always=True)
    assert causes(locked("a", where="tissue=liver")) == {"SRR0000004": Cause.LOOKUP}
    archive.lift()
    assert locked("b", where="tissue=liver").ok
    assert {row["run"] for row in rows(lock)} == {"SRR0000001", "SRR0000002"}


def test_a_changed_cell_of_the_sheet_chooses_again(runs, fetch, lock, tmp_path):
    sheet = tmp_path / "samples.csv"
    for groups, wanted in ("xy", ["SRR0000001", "SRR0000002"]), ("yx", ["SRR0000003"]):
        sheet.write_text("sample,accession,group\na,SAMN01,{}\nb,SAMN02,{}\n".format(*groups))
        result = fetch(samples=sheet, where="group=x", lock=lock)
        assert [one.id for one in result.delivered] == locked_runs(lock) == wanted


def test_another_format_chooses_again(runs, locked, lock, sra_tools):
    locked("a")
    assert locked("a", gzip=False).ok
    assert {row["role"] for row in rows(lock)} == {"sra"}


def test_an_update_prints_the_changes_and_redoes_only_their_samples(
    archive, runs, get, lock, out, tmp_path
):
    same = archive.add_run("SRR0000007", size=3000, sample="SAMN03", project="PRJNA1")
    words = ("PRJNA1", "--lock", lock, "-e", "sa", "--exec", f"echo {{id}} >> {tmp_path}/used")
    get(*words)
    runs[0].files[0].change()
    runs[1].ena = runs[1].ncbi = "absent"
    new = gain(archive)
    before = lock.read_bytes()
    assert "Changed" not in get(*words).stderr
    assert "has replaced" in get(*words, "--update-lock", "--dry-run").stderr
    assert lock.read_bytes() == before
    (tmp_path / "used").unlink()
    archive.sent.clear()

    said = get(*words, "--update-lock").stderr

    assert "SRR0000001: ENA has replaced SRR0000001_1.fastq.gz" in said
    assert "SRR0000002 is no longer listed" in said and "SAMN02 has gained a run" in said
    assert sorted((tmp_path / "used").read_text().split()) == ["SAMN01", "SAMN02"]
    assert archive.sent.keys() == {runs[0].files[0].name, *(file.name for file in new.files)}
    assert locked_runs(lock) == [run.accession for run in (runs[0], runs[2], new, same)]
    assert (out / "SAMN01_1.fastq.gz").read_bytes() == runs[0].files[0].data
    assert (out / runs[1].files[0].name).read_bytes() == runs[1].files[0].data
    assert "withdrawn nothing" in get(*words, "--update-lock").stderr


def test_an_update_names_a_change_that_its_folder_has_met_on_the_same_day(runs, locked):
    locked("a")
    for _ in range(2):
        runs[0].files[0].change()
        assert [one.id for one in locked("a", update_lock=True).changes] == ["SRR0000001"]


def test_an_update_that_must_turn_to_ncbi_says_so(archive, runs, locked, sra_tools):
    locked("a")
    archive.plan(runs[0].files[0].name, 404, always=True)
    said = locked("b", update_lock=True).notices
    assert "SRR0000001: ENA's copy is replaced by NCBI's" in said


@pytest.mark.parametrize("down", [("ena", *NCBI), ("ena",), NCBI, ("ena-files",)])
def test_an_update_in_an_outage_leaves_the_lock(archive, runs, locked, lock, sra_tools, down):
    gain(archive, ena="absent")
    locked("a")
    before = lock.read_bytes()
    for service in (*down, *["ncbi-files"] * ("ena-files" in down)):
        archive.plan(service, 503, always=True)
    assert not locked("b", update_lock=True, outage_timeout=0.1).changes
    assert lock.read_bytes() == before


def test_a_failed_look_up_locks_nothing(archive, runs, locked, lock):
    archive.plan("ena", 503, always=True)
    assert not locked("a").ok and not lock.exists()
    archive.lift()
    assert causes(locked("a", "PRJNA1", "SRR0000099")) == {"SRR0000099": Cause.NOT_FOUND}
    assert {row["accession"] for row in rows(lock)} == {"PRJNA1"}


@pytest.mark.parametrize("option", ["dry_run", "metadata", "first_reads", "first_runs"])
def test_a_trial_follows_the_lock_and_never_writes_it(archive, runs, locked, lock, option):
    given = {option: 9 if option.startswith("first") else True}
    locked("a", **given)
    assert not lock.exists()
    locked("a")
    before = lock.read_bytes()
    gain(archive)
    assert len(locked("b", **given).runs) == 3
    locked("b", **given, update_lock=True)
    assert lock.read_bytes() == before


def test_a_trial_refuses_a_file_that_was_replaced_by_one_of_another_size(runs, locked):
    locked("a")
    runs[0].files[0].change(runs[0].files[0].data * 2)
    assert causes(locked("b", first_reads=2)) == {"SRR0000001": Cause.LOCKED}


def test_a_kill_leaves_the_lock_as_it_was(archive, runs, get, lock, until):
    get("PRJNA1", "--lock", lock)
    before = lock.read_bytes()
    new = archive.add_run("SRR0000004", size=300_000, project="PRJNA1")
    archive.link = Link(total_rate=50_000)
    process = get.start("PRJNA1", "--lock", lock, "--update-lock")
    until(lambda: archive.sent[new.files[0].name] > 1000)
    process.send_signal(signal.SIGKILL)
    process.wait()
    assert lock.read_bytes() == before


def test_jobs_that_share_a_lock_all_get_into_it(runs, get, command, lock):
    started = [get.start(run, "--lock", lock, "-o", run.accession) for run in runs]
    assert [command.finish(process).returncode for process in started] == [0, 0, 0]
    assert locked_runs(lock) == [run.accession for run in runs]
    assert [path.name for path in lock.parent.glob("*lock*")] == [lock.name]


def test_a_job_that_follows_the_lock_undoes_no_update_of_another(archive, runs, get, lock, until):
    get(*runs, "--lock", lock)
    step = "touch begun; until [ -e go ]; do sleep 0.05; done"
    follower = get.start(*runs, "--lock", lock, "--exec", step)
    until((lock.parent / "begun").exists)
    runs[0].ena = runs[0].ncbi = "absent"
    runs[1].files[0].change()
    archive.plan(runs[1].files[0].name, 404, always=True)
    runs[1].ncbi = "absent"
    get(*runs, "--lock", lock, "--update-lock", "-o", "other", status=1)
    updated = lock.read_bytes()
    (lock.parent / "go").touch()
    assert follower.wait() == 0
    assert lock.read_bytes() == updated and locked_runs(lock) == [runs[2].accession]


def test_resolve_locks_its_manifest_for_download(archive, runs, command, lock):
    assert command("resolve", "PRJNA1", "-g", "-o", "a", "--lock", lock).returncode == 0
    assert len(locked_runs(lock)) == 3
    archive.plan(runs[0].files[0].name, 404, always=True)
    assert "Locked copy unavailable (1)" in command("download", "-o", "a").stderr


EDITS = {
    "a changed md5": (4, lambda lines: lines.__setitem__(3, lines[3].replace("\tena\t", "\tx\t"))),
    "a lost row": (4, lambda lines: lines.pop(4)),
    "a lost first row": (2, lambda lines: lines.pop(1)),
    "a lost last row": (6, lambda lines: lines.pop()),
    "a repeated row": (3, lambda lines: lines.insert(2, lines[2])),
    "a conflict": (3, lambda lines: lines.insert(2, "<<<<<<< HEAD\n")),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_lock_is_refused_with_its_line(runs, locked, lock, edit):
    locked("a")
    line, change = EDITS[edit]
    change(lines := lock.read_text().splitlines(keepends=True))
    lock.write_text("".join(lines))
    for update_lock in (False, True):
        with pytest.raises(InputError, match=rf"reads.lock.tsv, line {line}: "):
            locked("b", update_lock=update_lock)
    assert lock.read_text() == "".join(lines)


def test_a_lock_that_git_or_an_editor_has_saved_otherwise_is_the_same(archive, locked, lock):
    run = archive.add_run("SRR0000001", size=3000, title="=1+1 \"é\" 'x'\t#2 ")
    first = locked("a", run)
    lock.write_bytes(saved := b"\xef\xbb\xbf" + lock.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert locked("b", run).runs[0].sample_title.startswith('=1+1 "é"')
    assert first.ok and lock.read_bytes() == saved


def test_settings_that_defeat_a_lock_are_refused(fetch, lock):
    with pytest.raises(InputError, match="only the md5"):
        fetch("PRJNA1", lock=lock, skip_md5=True)
    with pytest.raises(InputError, match="needs a lock"):
        fetch("PRJNA1", update_lock=True)


def test_the_command_carries_a_study_to_a_second_folder(changing_study, command, tmp_path):
    study, words = changing_study, ("PRJNA1", "-e", "sa", "--lock", "lock.tsv", "-o")

    def merged(folder):
        return {path.name: path.read_bytes() for path in (tmp_path / folder).glob("SAMN*.gz")}

    assert command(*words, "mine", "--cache", "cache").returncode == 0
    wanted = merged("mine")
    study.change()
    assert command(*words, "cached", "--cache", "cache").returncode == 0
    assert merged("cached") == wanted and len(wanted) == 10
    done = command(*words, "far")
    assert done.returncode == 1 and "Locked copy unavailable (2)" in done.stderr
    assert merged("far") == {name: wanted[name] for name in wanted if name > "SAMN03"}

    done = command(*words, "far", "--update-lock")
    assert done.returncode == 0 and all(change in done.stderr for change in study.CHANGES)
    assert "Changed at the archives (3)" in done.stderr
    changed = {name[:6] for name, data in merged("far").items() if data != wanted[name]}
    assert sorted(changed) == study.CHANGED_SAMPLES


def test_a_new_accession_is_tested_without_the_runs_that_were_left_out(archive, runs, locked):
    locked("a", where=["run!=SRR0000002", "tissue=liver,brain"])
    archive.add_run("SRR0000008", size=3000, project="PRJNA2", attributes={"tissue": "heart"})
    archive.add_run("SRR0000009", size=3000, project="PRJNA2", attributes={"tissue": "liver"})
    result = locked("b", "PRJNA1", "PRJNA2", where=["run!=SRR0000002", "tissue=liver,brain"])
    assert [one.id for one in result.delivered] == ["SRR0000001", "SRR0000003", "SRR0000009"]


@pytest.mark.parametrize("folder", ["a", "b"])
@pytest.mark.parametrize("outage", ["ENA lists nothing", "nobody lists anything", "no files come"])
def test_an_outage_that_looks_like_an_answer_moves_no_lock(
    archive, runs, locked, lock, sra_tools, outage, folder
):
    locked("a")
    before = lock.read_bytes()
    for run in runs if outage != "no files come" else ():
        run.ena, run.ncbi = "absent", "full" if outage == "ENA lists nothing" else "absent"
    if outage == "no files come":
        archive.plan("ena-files", 503, always=True)
    result = locked(folder, update_lock=True, outage_timeout=0.1)
    assert not result.changes and lock.read_bytes() == before
    assert not any(name.startswith("SRR") and "fastq" not in name for name in archive.sent)
    assert result.ok or outage != "ENA lists nothing"


def test_an_update_takes_ncbis_copy_for_a_file_that_has_gone(
    archive, runs, locked, lock, sra_tools
):
    locked("a")
    runs[0].ena = "no-fastq"
    archive.plan(runs[0].files[0].name, 404, always=True)
    result = locked("b", update_lock=True)
    assert result.ok and "SRR0000001: ENA's copy is replaced by NCBI's" in result.notices
    assert rows(lock)[0]["md5"] == runs[0].sra.md5


@pytest.mark.parametrize("fault", ["omit", "header-only"])
@pytest.mark.parametrize("has_lock", [False, True])
def test_an_outage_of_gsa_is_no_withdrawal(archive, fetch, lock, logs, fault, has_lock):
    runs = [archive.add_run(f"CRR00000{n}", size=3000) for n in (1, 2)]
    given = {"lock": lock, "update_lock": True} if has_lock else {}
    assert fetch(runs[0].study, **given).ok
    before = lock.read_bytes() if has_lock else None
    archive.plan("gsa", fault, always=True)
    result = fetch(runs[0].study, **given)
    assert not result.changes and len(result.delivered) == 2
    assert before is None or lock.read_bytes() == before
    assert not any(Flag.WITHDRAWN in line for line in logs()[0].values())


def test_choosing_again_says_what_the_lock_has_lost_gained_and_swapped(archive, runs, locked):
    locked("a")
    runs[0].files[0].change()
    runs[1].ena = runs[1].ncbi = "absent"
    gain(archive)
    notes = "\n".join(locked("b", no_sra_fallback=True).notices)
    assert "is for format=fastq.gz, not format=fastq.gz no_sra_fallback" in notes
    assert "taken out: SRR0000002; added: SRR0000004; other files for: SRR0000001" in notes


def test_an_update_of_one_run_names_its_change(runs, locked):
    locked("a")
    runs[0].files[0].change()
    assert [one.kind for one in locked("b", runs[0], update_lock=True).changes] == ["replaced"]


def test_an_older_lock_gets_back_the_file_that_was_moved_aside(
    archive, runs, locked, lock, tmp_path
):
    wanted, older = reads(locked("a", merge="sa")), lock.read_bytes()
    runs[0].files[0].change()
    gain(archive)
    newer = reads(locked("a", merge="sa", update_lock=True))
    lock.write_bytes(older)
    assert reads(locked("a", merge="sa")) == wanted
    assert newer["SRR0000001_1.fastq.gz"] in map(Path.read_bytes, tmp_path.glob("a/*.kept-*"))
    assert "selection" not in cite(tmp_path / "a").methods


def test_a_lock_that_has_lost_all_its_rows_is_refused(runs, locked, lock):
    locked("a")
    lock.write_text(lock.read_text().splitlines(keepends=True)[0])
    with pytest.raises(InputError, match="line 2: the rows"):
        locked("b")


def test_a_run_from_before_the_lock_chose_again_leaves_the_merge(runs, locked, tmp_path):
    locked("a", merge="sa")
    again = {"where": ["run!=SRR0000002"], "no_sra_fallback": True, "merge": "sa"}
    wanted = reads(locked("b", **again))
    assert reads(locked("a", **again)) == wanted
    assert "SRR0000002" not in (tmp_path / "a/samplesheet.csv").read_text()


@pytest.mark.parametrize("status", [404, 503])
def test_an_earlier_copy_never_stands_in_for_the_locked_one(
    archive, runs, locked, fetch, tmp_path, sra_tools, status
):
    fetch("PRJNA1", output=tmp_path / "a", merge="sa")
    archive.plan(runs[0].files[0].name, 404, always=True)
    locked("b")
    archive.plan(runs[0].accession, status, always=True)
    assert "SRR0000001" in causes(locked("a", outage_timeout=0.1))
    sheet = (tmp_path / "a/samplesheet.csv").read_text()
    assert "SRR0000001" not in sheet and "SRR0000003" in sheet
    assert "SAMN01" in causes(locked("a", runs[1], merge="sa"))


@pytest.mark.parametrize("is_mended", [True, False])
def test_an_update_tries_the_locked_archive_though_the_folder_has_the_other_copy(
    archive, runs, locked, lock, fetch, tmp_path, sra_tools, is_mended
):
    wanted = reads(locked("b"))
    archive.plan(runs[0].files[0].name, 404, always=True)
    fetch("PRJNA1", output=tmp_path / "a")
    if is_mended:
        archive.lift()
    result = locked("a", update_lock=True)
    assert result.ok and rows(lock)[0]["source"] == ("ena" if is_mended else "ncbi")
    assert not is_mended or (reads(result) == wanted and not result.changes)
