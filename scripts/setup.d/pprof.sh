# shellcheck shell=bash
# pprof, built from Debian's copy of its source.
debian_packages golang-go golang-github-google-pprof-dev
# shellcheck disable=SC2154 # from scripts/lib.sh
[ -x "$cache_dir/pprof/pprof" ] ||
    GO111MODULE=off GOPATH=/usr/share/gocode go build -o "$cache_dir/pprof/pprof" \
        github.com/google/pprof
