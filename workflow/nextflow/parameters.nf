// The pipeline's parameters, as nextflow_schema.json lists them.

def groups() {
    return new groovy.json.JsonSlurperClassic().parseText(moduleDir.resolve('nextflow_schema.json').text)
        .with { schema -> schema.allOf.collect { part -> schema['$defs'][part['$ref'].tokenize('/').last()] } }
}

// A site's config sets parameters of its own, so an unknown one is no error.
def ownParameters() {
    def names = groups().collectMany { group -> group['properties'].keySet() }
    def found = [:]
    params.each { key, value ->
        def name = key.replaceAll(/([a-z0-9])([A-Z])/, '$1_$2').replace('-', '_').toLowerCase() // Nextflow turns --max-disk into maxDisk.
        def meant = names.min { one -> distance(name, one) }
        if (name == meant && value != null) {
            found[name] = value
        }
        else if (name != meant && distance(name, meant) <= (meant.size() < 8 ? 1 : 2) && name != 'help') {
            log.warn("There is no parameter --${key}, so it is ignored. Did you mean --${meant}?")
        }
        else if (name in ['output', 'accessions']) {
            log.warn("There is no parameter --${key}, so it is ignored. Did you mean --${name == 'output' ? 'outdir' : 'input'}?")
        }
    }
    return found
}

// The fewest letters to add, drop, change or swap.
def distance(one, other) {
    def rows = [(0..other.size()).toList()]
    one.toList().eachWithIndex { letter, i ->
        def row = [i + 1]
        other.toList().eachWithIndex { theirs, j ->
            def is_swap = i && j && letter == other[j - 1] && theirs == one[i - 1]
            def costs = [rows[i][j + 1] + 1, row[j] + 1, rows[i][j] + (letter == theirs ? 0 : 1)]
            row.add((costs + (is_swap ? [rows[i - 1][j - 1] + 1] : [])).min())
        }
        rows.add(row)
    }
    return rows.last().last()
}

def helpText() {
    def parts = groups().collect { group ->
        def shown = group['properties'].findAll { _name, about -> !about.hidden }.sort()
        def lines = shown.collect { name, about ->
            def choices = about['enum'] ? " One of ${about['enum'].join(', ')}." : ''
            def usual = about['default'] ? " Default: ${about['default']}" : ''
            return "  --${name.padRight(20)} ${about.description}${choices}${usual}"
        }
        return ([group.title] + lines).join('\n')
    }
    return (['nextflow run workflow/nextflow --input list.txt --outdir results'] + parts).join('\n\n')
}
