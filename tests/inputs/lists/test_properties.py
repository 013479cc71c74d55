"""Seeded lists, saved in random ways."""

import csv
import io
import random
import re

from adaptiseq_wf.inputs.lists import read_request
from adaptiseq_wf.model.accessions import kind_of
from adaptiseq_wf.model.errors import InputError

TITLES = ["liver", "a, b", 'the "best"', "x;y", "1,5", "", "é 肝", "=A1", "part of PRJNA9", "5'"]


def read(data):
    return read_request(["-"], io.BytesIO(data))


def some_runs(chance):
    numbers = chance.sample(range(10**5, 10**8), chance.randint(2, 8))
    return [f"{chance.choice('SEDC')}RR{number}" for number in numbers]


def saved(lines, chance):
    lines = list(lines)
    for _ in range(chance.randint(0, 3)):
        noise = chance.choice(["", "  ", "# PRJNA7, SRR7777777", '# a "remark'])
        lines.insert(chance.randint(0, len(lines)), noise)
    end = chance.choice(["\n", "\r\n", "\r"])
    text = end.join(lines) + chance.choice(["", end])
    return text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])), lines


def test_a_run_table_yields_its_runs_however_it_is_saved():
    for seed in range(400):
        chance = random.Random(seed)
        runs = some_runs(chance)
        columns = {
            "BioProject": ["PRJNA123"] * len(runs),
            "Experiment": [f"SRX{1000000 + i}" for i in range(len(runs))],
            "BioSample": [f"SAMN{chance.randrange(3)}00" for _ in runs],
            "Title": [chance.choice(TITLES) for _ in runs],
            "Bases": [chance.randrange(10**10) for _ in runs],
        }
        names = chance.sample(list(columns), chance.randint(1, 5))
        columns["Run"] = [chance.choice([run, run.lower(), f" {run} "]) for run in runs]
        names.insert(chance.randint(0, len(names)), "Run")
        rows = list(zip(*(columns[name] for name in names), strict=True))
        if chance.random() < 0.7:
            rows.insert(0, names)
        if chance.random() < 0.3:
            rows.insert(0, ["Runs of PRJNA123"] + [""] * (len(names) - 1))
        text = io.StringIO()
        quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        csv.writer(text, delimiter=chance.choice(",;\t"), quoting=quoting).writerows(rows)
        data, lines = saved(text.getvalue().splitlines(), chance)
        request = read(data)
        assert (list(request.accessions), request.malformed) == (runs, ()), (seed, lines)


def test_a_mistyped_entry_is_always_named_with_its_line():
    for seed in range(300):
        chance = random.Random(seed)
        runs = some_runs(chance)
        good = runs.pop()
        at = chance.randrange(len(good))
        typo = good[:at] + chance.choice("oxq_!") + good[at + chance.randint(0, 1) :]
        if kind_of(typo.upper()):
            continue
        entries = list(runs)
        entries.insert(chance.randint(0, len(runs)), typo)
        data, lines = saved(entries, chance)
        request = read(data)
        assert list(request.accessions) == runs, (seed, lines)
        assert [f"line {lines.index(typo) + 1})" in f.message for f in request.malformed] == [True]


def test_any_text_gives_only_accessions_that_it_holds_or_an_input_error():
    pieces = ["SRR1000001", "PRJNA1", "GSM2", "SRR1", "Run", "x", "1", *'\n\n,;\t|" #-:é']
    for seed in range(2000):
        chance = random.Random(seed)
        text = "".join(chance.choices(pieces, k=chance.randint(1, 25)))
        try:
            request = read(text.encode())
        except InputError:
            continue
        assert all(map(kind_of, request.accessions)), text
        if not re.search(r"\d\s*-\s*(SRR|GSM)?\d", text):  # a range
            assert all(found in text for found in request.accessions), text
        assert not {failure.id for failure in request.malformed} & set(request.accessions), text
