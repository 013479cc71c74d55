"""A study with a merged sample, a converted run and a switch to NCBI, which then changes."""


class ChangingStudy:
    CHANGES = (
        "SRR0000001: ENA has replaced SRR0000001_1.fastq.gz",
        "SRR0000004 is no longer listed under PRJNA1",
        "SRR0000008 was added: the sample SAMN03 has gained a run",
    )
    CHANGED_SAMPLES = ["SAMN01", "SAMN02", "SAMN03"]  # noqa: RUF012

    def __init__(self, archive):
        self._archive = archive
        self.replaced, _, _, self.withdrawn, _ = map(self._add, range(1, 6), (1, 1, 2, 2, 3))
        self.converted = self._add(6, 4, ena="no-fastq")
        self.switched = self._add(7, 5)
        archive.plan(self.switched.files[0].name, "directory", always=True)

    def _add(self, number, sample, **more):
        ids = {"sample": f"SAMN0{sample}", "project": "PRJNA1"}
        return self._archive.add_run(f"SRR000000{number}", size=3000, **ids, **more)

    def change(self):
        """In the three ways. ENA also gets the FASTQ that it lacked, which a lock must not take."""
        self._archive.lift()
        self.converted.ena = "fastq"
        self.replaced.files[0].change()
        self.withdrawn.ena = self.withdrawn.ncbi = "absent"
        self._archive.plan(self.withdrawn.files[0].name, 404, always=True)
        self.gained = self._add(8, 3)
