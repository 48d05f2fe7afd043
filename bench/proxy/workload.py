"""A program that lives on malloc when run with PYTHONMALLOC=malloc: it parses part of Python's own
library, keeps the trees, and takes them through pickle and the compiler."""

import ast
import pathlib
import pickle

sources = sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))[::3]
trees = [ast.parse(path.read_bytes()) for path in sources]
for index, tree in enumerate(trees):
    trees[index] = pickle.loads(pickle.dumps(tree))
    compile(trees[index], "module", "exec")
