# Turns the events of `go test -json` back into text. Without -v, only tests that did not pass
# show their output. This is for the console alone: results come from the report.

function field(name,    start, text) {
    start = index($0, "\"" name "\":\"")
    if (!start) return ""
    text = substr($0, start + length(name) + 4)
    gsub(/\\\\/, "\001", text)
    gsub(/\\"/, "\002", text)
    return substr(text, 1, index(text, "\"") - 1)
}

function unescaped(text,    parts, count, i) {
    gsub(/\\n/, "\n", text)
    gsub(/\\t/, "\t", text)
    gsub(/\\r/, "\r", text)
    gsub(/\\u003c/, "<", text)
    gsub(/\\u003e/, ">", text)
    gsub(/\\u0026/, "\\&", text)
    gsub(/\\u001b/, "\033", text)
    gsub(/\002/, "\"", text)
    count = split(text, parts, "\001")
    text = parts[1]
    for (i = 2; i <= count; i++) text = text "\\" parts[i]
    return text
}

function release(key,    i) {
    for (i = 1; i <= held[key]; i++) printf "%s", lines[key, i]
    drop(key)
}

function drop(key,    i) {
    for (i = 1; i <= held[key]; i++) delete lines[key, i]
    delete held[key]
}

!/^\{/ { print; next }

{
    action = field("Action")
    test = field("Test")
    package = field("Package") " "
    text = unescaped(field("Output"))
    if (verbose) {
        printf "%s", text
    } else if (test == "") {
        # After a crash or a timeout, the tests that were running never end.
        if (text ~ /^FAIL/) for (key in held) if (index(key, package) == 1) release(key)
        if (text != "PASS\n") printf "%s", text
    } else if (action == "fail") {
        release(package test)
    } else if (action == "pass" || action == "skip") {
        drop(package test)
    } else if (text != "" && text !~ /^=== (RUN|PAUSE|CONT|NAME)/) {
        lines[package test, ++held[package test]] = text
    }
    fflush()
}

END { for (key in held) release(key) }
