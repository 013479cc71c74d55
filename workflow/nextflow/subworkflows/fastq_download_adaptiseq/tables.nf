// The tables in which tasks say what is ready, and what can now be converted or merged.

def readJson(path) {
    return new groovy.json.JsonSlurperClassic().parseText(path.text)
}

def readTable(path) {
    def table = [ready: [], to_convert: [], to_merge: []] + readJson(path)
    def ready = table.ready.collect { item ->
        item.collectEntries { kind, value -> [kind, kind == 'meta' ? value : value.collect { name -> path.resolveSibling(name) }] }
    }
    return table + [ready: ready]
}

// Those that running tasks put into a folder. A task's output repeats them, should one be missed.
def fedTables(folder, ch_ticks) {
    return ch_ticks.flatMap { _tick ->
        folder.toFile().listFiles().findAll { one -> one.name.endsWith('.json') }.collect { one ->
            def table = readTable(one.toPath())
            one.delete()
            table
        }
    }
}
