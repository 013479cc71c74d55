"""Random changes to a request, its folder and the archive, for the command and for Snakemake."""

import gzip


class History:
    def __init__(self, archive, chance, settings):
        self._archive, self._chance, self._choices = archive, chance, settings
        self._runs = [
            archive.add_run(
                f"ERR000000{n}",
                "single" if n < 3 else "paired",
                3_000,
                experiment=f"ERX00000{(n + 1) // 2}",
                ncbi="absent",
                submitted={f"reads{n % 2}.fq.gz": gzip.compress(b"@%d\nA\n+\nI\n" % n, mtime=0)},
            )
            for n in range(1, 6)
        ]
        self._pool = [run.accession for run in self._runs] + ["ERX000002"]
        self.accessions, self.settings = chance.sample(self._pool, 2), {}

    def step(self, reads):
        """Make two changes. `reads` is the folder in which the user sees the files."""
        chance = self._chance
        self._archive.lift()
        for change in chance.sample(["add", "remove", "fail", "delete", "setting"], 2):
            others = sorted(set(self._pool) - set(self.accessions))
            files = sorted(reads.glob("*.gz"))
            if change == "add" and others:
                self.accessions.append(chance.choice(others))
            elif change == "remove" and len(self.accessions) > 1:
                self.accessions.remove(chance.choice(self.accessions))
            elif change == "fail":
                self._archive.plan(chance.choice(self._runs).files[-1].name, "rotten", always=True)
            elif change == "delete" and files:
                path = chance.choice(files)
                chance.choice([path, path.resolve()]).unlink(missing_ok=True)
            elif change == "setting":
                self.settings = chance.choice(self._choices)
