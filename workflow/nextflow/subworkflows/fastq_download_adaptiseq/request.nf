// What the subworkflow is given, in the form that the command takes.

// Lists, and a sheet of the items that came as [meta, accessions]. They are written into `folder`.
def requestFiles(given, folder) {
    def plain = given.findAll { item -> !isNamed(item) }.flatten()
    def lists = plain.findAll { one -> one instanceof Path }.collect { list -> stageable(list) }
    def accessions = plain.findAll { one -> !(one instanceof Path) }.collect { one -> one.toString() }.sort()
    def rows = given.findAll { item -> isNamed(item) }.collectMany { item ->
        accessionsOf(item).collect { one -> [item[0].id, one].collect { cell -> '"' + "${cell}".replace('"', '""') + '"' }.join(',') }
    }
    return [
        lists + (accessions ? [written(folder, 'accessions.txt', accessions)] : []),
        rows ? [written(folder, 'meta-ids.csv', ['sample,accession'] + rows.unique().sort())] : [],
    ]
}

def isNamed(item) {
    return item instanceof List && item[0] instanceof Map
}

def accessionsOf(item) {
    def accessions = item.tail().flatten().findAll()
    if (item[0].id == null || !accessions || accessions.any { one -> one instanceof Path || one instanceof Map }) {
        error("adaptiseq-wf takes [meta, accession] or [meta, [accessions]], with an id in meta; not ${item}")
    }
    return accessions.collect { one -> one.toString().trim() }
}

def written(folder, name, lines) {
    folder.mkdirs()
    folder.resolve(name).setText(lines.collect { line -> "${line}\n" }.join(), 'UTF-8')
    return folder.resolve(name)
}

// The items that came as [meta, accessions], under their id and under each of their accessions.
def indexOf(given) {
    def index = [ids: [:], accessions: [:]]
    given.findAll { item -> isNamed(item) }.each { item ->
        index.ids.get(item[0].id.toString().trim(), []).add(item[0])
        accessionsOf(item).each { one -> index.accessions.get(one.toUpperCase(), []).add(item[0]) }
    }
    return index
}

// Your keys win over ours, except that only the files say whether the reads are paired.
def withOwnKeys(meta, index) {
    def metas = "${meta.accession}".tokenize(';').collectMany { one -> index.accessions[one] ?: [] } ?: index.ids[meta.id] ?: []
    def own = metas.collectMany { one -> one.keySet() }.unique().collectEntries { key ->
        def values = metas.findAll { one -> one.containsKey(key) }.collect { one -> one[key] }.unique()
        [key, values.size() == 1 ? values[0] : values] // The runs of a merge may differ, as in their lane.
    }
    def run = own.containsKey('run') ? [run_accession: meta.run] : [:] // The release step needs ours.
    return meta + own + run + meta.subMap('id', 'single_end')
}

// Tasks run in folders of their own, where a relative path would lead somewhere else.
def absolute(path) {
    if (path.toString() == '-') {
        error('adaptiseq-wf needs the path of a folder or file, not -')
    }
    if (isUri(path) && !uriOf(path).startsWith('file:')) {
        error("adaptiseq-wf needs a path on a disk here, not ${uriOf(path)}")
    }
    return file(path.toString(), glob: false).toString()
}

def uriOf(path) {
    return path instanceof Path ? path.toUriString() : path.toString()
}

def isUri(path) {
    return uriOf(path) ==~ /[A-Za-z][A-Za-z0-9+.-]*:\/\/.*/
}

// Nextflow links a task's inputs with a shell command in which these characters stay active.
def stageable(path) {
    if (path.toString() =~ /[\x24*?\[\]{}\p{Cntrl}]/) {
        error("Nextflow cannot pass on files whose path holds any of \$ * ? [ ] { } or a line break: ${path}")
    }
    return path
}

// The settings that name a path, each as an absolute one.
def pathsOf(settings) {
    def program = "${settings.ascp}".contains('/') ? ['ascp'] : [] // a bare name is for PATH to find
    def keys = ['samples', 'lock', 'cache', 'scratch', 'aspera_key', 'gsa_aspera_key'] + program
    return settings.findAll { key, value -> key in keys && value != null }.collectEntries { key, value -> [key, absolute(value)] }
}

// The setting is a list, or names with commas between.
def metaColumns(settings) {
    return [settings.meta_columns ?: []].flatten().join(',')
}

def configText(settings) {
    def update = System.getenv('ASEQ_UPDATE_LOCK')?.trim() // A container or a cloud's task does not inherit it.
    def given = (settings + (update ? [update_lock: update] : [:]))
        .findAll { key, value -> !(key in ['task', 'samplesheet_for', 'meta_columns']) && value != null }
        .collectEntries { key, value -> [key, value instanceof Collection ? value.collect { one -> one.toString() } : value.toString()] }
    return new org.yaml.snakeyaml.Yaml().dumpAsMap(given + pathsOf(settings))
}

// A name, or the text of a schema: a task may not see the file, and must run again if it changes.
def targetOf(settings) {
    def given = settings.samplesheet_for ? uriOf(settings.samplesheet_for) : ''
    if (given ==~ /\w*/) {
        return given
    }
    def schema = new groovy.json.JsonSlurper().parseText(file(given, glob: false, checkIfExists: true).text)
    return groovy.json.JsonOutput.toJson(schema)
}
