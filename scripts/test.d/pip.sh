# shellcheck shell=bash
# The manual's `pip install .`, which compiles the library too, and the tests of that package.
scripts/setup python
rm -rf build/pip
# shellcheck disable=SC2154 # from scripts/lib.sh
"$cache_dir/python/bin/python" -m venv --system-site-packages build/pip
PATH=$PWD/build/pip/bin:$PATH
# The build's tools are those of that environment, so no index is needed. pip reads the second
# variable as "build isolation: false".
export PIP_NO_INDEX=1 PIP_NO_BUILD_ISOLATION=false
pip install .
python -m pytest -o cache_dir=build/pip/pytest test/python/test_{package,manual}.py "$@"
