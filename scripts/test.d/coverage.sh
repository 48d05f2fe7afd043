# shellcheck shell=bash
# The share of the lines of src that the default tests run; fails below 90%.
least=90
build=build/coverage
report=$build/report

scripts/setup coverage
build_preset coverage
find "$build" -name '*.gcda' -delete
rm -rf "$report"
mkdir "$report"

# Unoptimised code that counts is slow, and more rounds of a loop reach no more lines.
export UMF_TEST_SLOW_MACHINE=1
# The counters are resident memory, and writing them takes the system calls and the malloc that the
# confinement test takes away.
export GTEST_FILTER='-*/Bookkeeping.*'
echo "Left out, since counting disturbs them: Bookkeeping and proxy_confinement"
status=0
run_ctest coverage -E '^proxy_confinement$' "$@" || status=$?

gcovr --root . --filter src/ --csv "$report/files.csv" --txt "$report/missed.txt" \
    --html-details "$report/index.html" --no-html-details-syntax-highlighting "$build/src"

echo
awk -F, -v least="$least" '
    function row(name, run, all) {
        return sprintf("%-14s %5d of %5d lines %6.1f%%", name, run, all, 100 * run / all)
    }
    NR > 1 && $2 > 0 {
        split($1, path, "/")
        all_in[path[2]] += $2
        run_in[path[2]] += $3
        all += $2
        run += $3
    }
    END {
        if (all == 0) exit 1
        for (folder in all_in) print row("src/" folder, run_in[folder], all_in[folder]) | "sort"
        close("sort")
        print row("in all", run, all)
        exit 100 * run < least * all
    }' "$report/files.csv" || {
    echo "test: the tests ran less than $least% of the lines" >&2
    status=1
}

cat <<END

Line by line: $report/index.html and $report/missed.txt
Not counted: what this build doesn't compile, which is src/utils/windows, the stand-ins for absent
libraries, assertions, and inline functions that nothing calls. A lone brace counts only if it ran.
Counted as missed: what runs only in scripts/test guest (devdax, several NUMA nodes, huge pages),
or only in a process that is killed or ends by _exit, since that writes no counts.
END
exit "$status"
