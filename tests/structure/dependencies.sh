#!/usr/bin/env bash
# Checks which folder may use which, and that files do not depend on one another in circles. A .c and its .h count as
# one file, and it depends on what it includes and on whatever defines a symbol that it uses.
# Usage: dependencies.sh SOURCE_FOLDER LIST_OF_OBJECT_FILES
set -euo pipefail
cd "$1"
objects=$2

# Both print "user used", without extensions. Kernel templates are compiled later, and find their own includes.
includes() {
    grep -r --include='*.[ch]' --exclude-dir=templates '^#include "' ir passes codegen runtime frontend |
        sed -E 's/\.[ch]:#include "([^".]*)[^"]*".*/ \1/'
}

# The op table names each op's rules, and gradient rules build ops. That one circle is by design.
symbols() {
    grep '\.c\.o$' "$objects" | xargs -d '\n' nm --print-file-name --extern-only | awk '
        { file = $0; sub(/.*\.dir\/(\.\/)?/, "", file); sub(/\.c\.o:.*/, "", file) }
        $(NF - 1) != "U" { defined_in[$NF] = file; next }
        !(file == "ir/op" && $NF ~ /^dsc_rules_/) { uses[file, $NF] }
        END { for (use in uses) { split(use, part, SUBSEP); if (part[2] in defined_in) print part[1], defined_in[part[2]] } }'
}

included=$(includes)
linked=$(symbols)
grep -qx 'passes/list passes/passes' <<<"$included" || { echo "the includes were not read"; exit 1; }
grep -qx 'passes/list passes/autodiff' <<<"$linked" || { echo "the symbols were not read"; exit 1; }
edges=$(sort -u <<<"$included"$'\n'"$linked")

status=0
awk '
    function top(path) { sub(/\/.*/, "", path); return path }
    function refuse(rule) { print $1 " uses " $2 ", but " rule; failed = 1 }
    top($2) == "tests" { refuse("only tests may use tests/") }
    top($1) != "frontend" && top($2) != "ir" && top($2) != top($1) { refuse("it may use only ir/ and its own folder") }
    $2 ~ /^frontend\/cli\// && $1 !~ /^frontend\/cli\// { refuse("only commands may know the command line") }
    END { exit failed }' <<<"$edges" || status=1
tsort <<<"$edges" >/dev/null || status=1 # it lists the files of each circle
exit $status
