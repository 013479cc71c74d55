"""Which reads lie in an output folder, and whether the samplesheet leads to them.

It knows the stand-in's reads, what the user did, and the manual. It uses no code of the product.
"""

import csv
import gzip
import io
import itertools
import re
from pathlib import Path

from oracle import demand, md5, read, unpacked

NAME = re.compile(r"([A-Z]+\d+)(_[12]|)(\.fastq\.gz|\.fastq|\.sra)")
PACKINGS = (".fastq.gz", ".fastq")


class Reads:
    def __init__(self, runs, folder):
        self.runs, self.folder = runs, folder
        self.editions = {id: {} for id in runs}  # by run and mate: each text that it has had
        self.meddled = {}  # what the user left under a name; None for nothing
        self.ever_meddled = set()
        for run in runs.values():
            self.learn(run)

    def learn(self, run):
        for file in run.files:
            texts = self.editions[run.accession].setdefault(NAME.fullmatch(file.name)[2], [])
            texts.append(gzip.decompress(file.data))

    def members(self, id):
        return [accession for accession, run in self.runs.items() if id in run.accessions]

    def count(self, ids):
        return sum(texts[0].count(b"\n") // 4 for id in ids for texts in self.editions[id].values())

    def names(self, id, ending, parts):
        mates = {mate for part in parts for mate in self.editions[part]}
        return sorted(f"{id}{mate}{ending}" for mate in ({""} if ending == ".sra" else mates))

    def folder_names(self, id):
        """The names that the files of `id` have, or had until the user deleted them."""
        names = {*self.meddled, *(path.name for path in self.folder.glob(f"{id}*"))}
        return [name for name in names if (match := NAME.fullmatch(name)) and match[1] == id]

    def text(self, name, folder=None):
        data = read((folder or self.folder) / name)
        return unpacked(data) if data and name.endswith(".gz") else data

    def is_meddled(self, name):
        return name in self.meddled and self.meddled[name] == read(self.folder / name)

    def holds(self, name, parts, folder=None):
        """Whether the file has all the reads of just these runs, in their order."""
        id, mate, ending = NAME.fullmatch(name).groups()
        if ending == ".sra":
            return read((folder or self.folder) / name) == self.runs[id].sra.data
        editions = (self.editions[part].get(mate, [b""]) for part in parts)
        text = self.text(name, folder)
        return bool(text) and text in map(b"".join, itertools.product(*editions))

    def has(self, id, ending):
        return all(self.holds(name, [id]) for name in self.names(id, ending, [id]))

    def is_current(self, group, ending, parts):
        """Whether the merged files have the reads that the runs' own files have now."""
        for name in self.names(group, ending, parts):
            mate = NAME.fullmatch(name)[2]
            own = [f"{part}{mate}{ending}" for part in parts if mate in self.editions[part]]
            if self.text(name) != b"".join(self.text(one) or b"?" for one in own):
                return False
        return True

    def check_files(self):
        """At any moment, a final name holds whole runs."""
        for path in self.folder.glob("*"):
            name = path.name
            if (match := NAME.fullmatch(name)) and path.exists() and not self.is_meddled(name):
                runs = self.members(match[1])
                some = (c for n in range(len(runs)) for c in itertools.combinations(runs, n + 1))
                count = (self.text(name) or b"").count(b"\n") / 4
                whole = any(self.holds(name, parts) for parts in some)
                demand(whole, "wrong reads", f"{name}, of {count} reads")
                self.meddled.pop(name, None)

    def rows(self, sheet, users, excused):
        """The runs that each row passes on, by the ID in its files' names.

        The user's harm to a file is `excused` where the product need not have looked.
        """
        data, found = read(sheet) or b"", {}
        for row in csv.DictReader(io.StringIO("" if md5(data) in users else data.decode())):
            parts = row["run_accession"].split(";")
            paths = [Path(row[c]) for c in ("fastq_1", "fastq_2", "fastq_unpaired") if row[c]]
            id, _, ending = NAME.fullmatch(paths[0].name).groups()
            names = self.names(id, ending, parts)
            wanted = [self.folder / n for n in sorted(names, key=lambda name: "_" not in name)]
            demand(paths == wanted and not row["fastq_other"], "false row", f"{row}: not {names}")
            sample = self.runs[id].experiment if id in self.runs else id
            demand(row["sample"] == sample, "false row", f"{row}: not of {sample}")
            for name in names:
                true = self.holds(name, parts) or (self.is_meddled(name) and excused(name))
                demand(true, "false row", f"{name} does not hold the reads of {parts}")
            again = set(parts) & {part for others in found.values() for part in others}
            demand(not again, "false row", f"{again} would be read twice")
            found[id] = parts
        return found
