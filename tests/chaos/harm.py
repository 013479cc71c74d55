"""Damage on disk between attempts. Each kind tells the oracle what it did, and says if it could."""

from oracle import LOGS, TABLES, md5, read, record_of
from script import OUTPUT_HARMS

GZIP_HEADER = 10


def do_harm(kind, oracle, chance):
    return (_harm_output if kind in OUTPUT_HARMS else _harm_part)(kind, oracle, chance)


def flipped(data, chance):
    at = chance.randrange(min(GZIP_HEADER, len(data) - 1), len(data))
    return data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :]


def _harm_output(kind, oracle, chance):
    names = [*TABLES, *LOGS] if kind == "own table" else list(oracle.editions)
    if not kind.startswith("own"):
        names = [name for name in names if read(oracle.out / name)]
    if not names:
        return False
    path = oracle.out / chance.choice(names)
    old = read(path)
    if kind == "delete":
        new = None
    elif kind == "truncate":
        new = old[: chance.randrange(len(old))]
    elif kind in ("edit", "replace"):
        new = flipped(old, chance)
    else:
        new = f"my own notes, number {chance.random()}\n".encode()
    oracle.out.mkdir(exist_ok=True)
    if kind in ("truncate", "edit"):
        path.chmod(0o644)  # in place, so through any link into the cache
    else:
        path.unlink(missing_ok=True)
    if new is not None:
        path.write_bytes(new)
        oracle.users.add(md5(new))
        oracle.precious.add(md5(new))
    oracle.precious &= oracle.digests()
    oracle.meddled[path.name] = new
    return True


def _harm_part(kind, oracle, chance):
    if kind == "stray part":
        return _leave_stray_part(oracle, chance)
    parts = [part for part in oracle.parts() if read(part) and read(record_of(part))]
    needed = 2 if kind.startswith("swap") else 1
    if len(parts) < needed:
        return False
    parts = chance.sample(parts, needed)
    records = [record_of(part) for part in parts]
    oracle.wrecked.update(map(read, records))
    paths = parts if kind.endswith(("part", "parts")) else records
    path, data = paths[0], read(paths[0])
    oracle.harmed.update(path.name for path in (*parts, *records))
    match kind.split()[0]:
        case "overwrite" | "garble":
            path.write_bytes(chance.randbytes(len(data)))
        case "truncate":
            path.write_bytes(data[: chance.randrange(len(data))])
        case "flip":
            path.write_bytes(flipped(data, chance))
            name = oracle.parts()[path]  # a record samples its data, so this can get past it
            oracle.misled.update([name] if name else [])
        case "swap":
            path.write_bytes(read(paths[1]))
            paths[1].write_bytes(data)
        case "orphan":
            (records if paths is parts else parts)[0].unlink()
    oracle.wrecked.update(map(read, records))
    return True


def _leave_stray_part(oracle, chance):
    """A partial file of the full size and with no record, as another downloader leaves one."""
    paths = {oracle.out / f"{name}.part": name for name in oracle.editions}
    free = [p for p, name in paths.items() if not (p.exists() or (oracle.out / name).exists())]
    if not free or not oracle.out.exists():
        return False
    path = chance.choice(free)
    path.write_bytes(chance.randbytes(len(oracle.editions[paths[path]][-1])))
    oracle.wrecked.add(read(record_of(path)))
    oracle.harmed.update((path.name, record_of(path).name))
    return True
