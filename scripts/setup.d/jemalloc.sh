# shellcheck shell=bash
# A jemalloc that can be loaded late and leaves malloc alone, for the jemalloc pool.
# shellcheck disable=SC2154 # scripts/lib.sh sets cache_dir

# Debian's own binaries can do neither, so its source is built with the names that conda-forge's
# jemalloc-local has. apt gets a private list of sources, which needs no root.
# Arguments: the folder to make in the cache, then options for configure.
build_jemalloc_from_debian_source() (
    prefix=$cache_dir/$1
    shift
    debian_packages autoconf bzip2 dpkg-dev make
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work" || exit
    mkdir -p lists/partial cache parts
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' \
        'Component: main' | sort -u >sources.list
    apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list"
        -o "Dir::Etc::SourceParts=$work/parts" -o "Dir::State::Lists=$work/lists"
        -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
    echo "setup: building jemalloc from Debian's source into $prefix"
    {
        "${apt[@]}" update && "${apt[@]}" source jemalloc && cd jemalloc-*/ && autoconf &&
            ./configure EXTRA_CFLAGS=-g0 --prefix="$prefix" --with-jemalloc-prefix=local \
                --with-install-suffix=local --disable-initial-exec-tls --disable-cxx "$@" &&
            make -j"$(nproc)" install_include install_lib_shared
    } >"$work/log" 2>&1 || { tail -n 20 "$work/log" >&2 && exit 1; }
)

if [ -f "$cache_dir/jemalloc/lib/libjemalloclocal.so.2" ]; then
    :
elif command -v micromamba >/dev/null; then
    conda_packages jemalloc --no-deps libjemalloc-local=5.3
else
    build_jemalloc_from_debian_source jemalloc
fi
