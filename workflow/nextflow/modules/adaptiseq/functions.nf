// One shell word, whatever the text holds. Nextflow itself puts values into scripts as they are.
def quote(value) {
    return "'" + value.toString().replace("'", "'\\''") + "'"
}

// The option once for each file. Nextflow gives a single file in place of a list of one.
def repeated(option, files) {
    return (files instanceof List ? files : [files]).collect { one -> "${option} ${quote(one)}" }.join(' ')
}

// The options that put a step to work on the shared folder.
def inFolder(folder) {
    return "--output ${quote(folder.path)} --config ${quote(folder.config)}"
}

// A directive wins over the config's `process.container`, so this falls back to that.
def image() {
    def configured = workflow.container instanceof Map ? workflow.container['default'] : workflow.container
    return params.getOrDefault('adaptiseq_container', null) ?: configured ?: null
}

// A step prints its answer as one line of JSON. A container may print lines of its own before that.
def lastLine(stdout) {
    return stdout.readLines().last()
}

def answer(stdout) {
    return new groovy.json.JsonSlurperClassic().parseText(lastLine(stdout))
}

def answerIn(work_dir) {
    return answer(work_dir.resolve('.command.out').text)
}

// Without a shared folder, what must not rerun a cached task is kept out of its inputs, in this file.
def tuningIn(state) {
    return answer(file(state, glob: false).resolve('tuning.json').text)
}
