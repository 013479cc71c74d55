// A channel's item as text that can be stored, and back. Plain JSON would lose the types.

// The text, and the files that the item holds. The text is empty if a value cannot be stored.
def encode(item) {
    def found = [paths: [], unknown: []]
    def text = groovy.json.JsonOutput.toJson(tagged(item, found))
    return [encoded: found.unknown ? '' : text] + found
}

def decode(text) {
    return untagged(new groovy.json.JsonSlurperClassic().parseText(text))
}

def tagged(value, found) {
    if (value instanceof Path || value instanceof File) {
        def path = (value instanceof File ? value.toPath() : value).toAbsolutePath().toUriString()
        found.paths.add(path)
        return [value instanceof File ? 'File' : 'Path', path]
    }
    if (value instanceof nextflow.extension.GroupKey) {
        return ['GroupKey', [value.getGroupTarget(), value.getGroupSize()].collect { one -> tagged(one, found) }]
    }
    if (value instanceof Map) {
        return ['Map', value.collect { key, one -> tagged([key, one], found) }]
    }
    if (value instanceof Collection) {
        // Nextflow hashes a bag, which groupTuple makes, whatever its order.
        def type = value instanceof Set ? 'Set' : value instanceof nextflow.util.ArrayBag ? 'Bag' : 'List'
        return [type, value.collect { one -> tagged(one, found) }]
    }
    def type = value == null ? 'null' : value instanceof GString ? 'GString' : value.getClass().simpleName
    if (!builders().containsKey(type)) {
        found.unknown.add(type)
    }
    return [type, (type == 'Duration' ? value.toMillis() : type == 'MemoryUnit' ? value.toBytes() : value).toString()]
}

def untagged(pair) {
    def content = pair[1] instanceof List ? pair[1].collect { one -> untagged(one) } : pair[1]
    return builders()[pair[0]].call(content)
}

def builders() {
    return [
        'null': { _text -> null },
        'String': { text -> text },
        'GString': { text -> "${text}" },
        'Boolean': { text -> text.toBoolean() },
        'Integer': { text -> text.toInteger() },
        'Long': { text -> text.toLong() },
        'Float': { text -> text.toFloat() },
        'Double': { text -> text.toDouble() },
        'BigInteger': { text -> text.toBigInteger() },
        'BigDecimal': { text -> text.toBigDecimal() },
        'Duration': { text -> Duration.of(text.toLong()) },
        'MemoryUnit': { text -> MemoryUnit.of(text.toLong()) },
        'Path': { text -> file(text, glob: false) },
        'File': { text -> new File(text) },
        'List': { values -> values },
        'Set': { values -> values as LinkedHashSet },
        'Bag': { values -> new nextflow.util.ArrayBag(values) },
        'Map': { pairs -> pairs.collectEntries { pair -> [(pair[0]): pair[1]] } },
        'GroupKey': { values -> groupKey(values[0], values[1]) },
    ]
}
