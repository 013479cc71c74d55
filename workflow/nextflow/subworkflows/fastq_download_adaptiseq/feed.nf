// The tables in which tasks say what is ready, and what can now be converted or merged.

def tableOf(found) {
    def table = [ready: [], to_convert: [], to_merge: []] + found
    return table + [ready: table.ready.collect { item -> withFiles(item) { name -> file(name, glob: false) } }]
}

def withFiles(item, fileOf) {
    return item.collectEntries { kind, value -> [kind, kind == 'meta' ? value : value.collect(fileOf)] }
}

// Those that running tasks put into a folder. A task's output repeats them, should one be missed.
def fedTables(folder, ch_ticks) {
    return ch_ticks.flatMap { _tick ->
        folder.toFile().listFiles().findAll { one -> one.name.endsWith('.json') }.collect { one ->
            def table = tableOf(new groovy.json.JsonSlurperClassic().parse(one, 'UTF-8'))
            one.delete()
            table
        }
    }
}
