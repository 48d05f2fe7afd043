"""Parses part of Python's own library, keeps the trees, and takes them through pickle and the
compiler. Arguments: THREADS (ignored) and SCALE."""

import ast
import itertools
import pathlib
import pickle
import sys

sources = sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))[::3]
chosen = itertools.islice(itertools.cycle(sources), max(1, round(15 * float(sys.argv[2]))))
trees = [ast.parse(path.read_bytes()) for path in chosen]
for index, tree in enumerate(trees):
    trees[index] = pickle.loads(pickle.dumps(tree))
    compile(trees[index], "module", "exec")
