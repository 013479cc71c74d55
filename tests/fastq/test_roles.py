import gzip

from adaptiseq_wf.fastq.roles import with_roles
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile


def test_files_get_the_roles_of_their_reads(tmp_path):
    files, run = [], Run(accession="SRR1", files=(), single_cell=True)
    for role, length in {"R3": 28, "R1": 8, "R2": 91, "unpaired": 8}.items():
        read = b"@r\n%b\n+\n%b\n" % (b"A" * length, b"F" * length)
        (tmp_path / role).write_bytes(gzip.compress(read * 5))
        files.append(DeliveredFile(role, role, 0))
    roles = [file.role for file in with_roles(run, files, tmp_path)]
    assert roles == ["R1", "index", "R2", "unpaired"]
