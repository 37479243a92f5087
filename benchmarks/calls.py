"""The cost of calling, serializing and loading a shipped function, beside the alternatives."""

import subprocess
import sys
import timeit

import cloudpickle
from lambdas import CASES, ORDER, SCORE
from measuring import heading, mean, row

import exprser
from exprser import load


def ratio(first, second, *args):
    """The time of `first(*args)` over that of `second(*args)`, each at its best, in turns."""
    names = {f"a{at}": arg for at, arg in enumerate(args)}
    timers = [
        timeit.Timer(f"f({', '.join(names)})", globals=names | {"f": f}) for f in (first, second)
    ]
    number = max(1, int(0.004 / max(timer.timeit(20) / 20 for timer in timers)))
    rounds = [[timer.timeit(number) for timer in timers] for _ in range(25)]
    return min(a for a, _ in rounds) / min(b for _, b in rounds)


def first_load(payload):
    load._cache.clear()
    load._cached_bytes = 0
    return exprser.deserialize(payload)


def shipping():
    columns = (
        "call / lambda",
        "size / pickle",
        "dumps / serialize",
        "loads / load",
        "first load / compile",
    )
    heading("Shipped functions", "Function", *columns)
    table = []
    for name, (function, *args) in CASES.items():
        payload, pickled = exprser.serialize(function), cloudpickle.dumps(function)
        shipped, text = exprser.deserialize(payload), exprser.to_source(payload)
        assert shipped(*args) == function(*args), name
        table.append([
            ratio(shipped, function, *args),
            len(payload) / len(pickled),
            ratio(cloudpickle.dumps, exprser.serialize, function),
            ratio(lambda: cloudpickle.loads(pickled), lambda: exprser.deserialize(payload)),
            ratio(lambda: first_load(payload), lambda: compile(text, "<text>", "exec")),
        ])  # fmt: skip
        row(name, *table[-1])
    row("**geometric mean**", *map(mean, zip(*table)))


def evaluators():
    import RestrictedPython
    import simpleeval
    from cel_expr_python import cel
    from RestrictedPython.Eval import default_guarded_getitem

    function = CASES["score a record"][0]
    scope = {"__builtins__": RestrictedPython.safe_builtins, "_getitem_": default_guarded_getitem}
    simple = simpleeval.SimpleEval(functions={"len": len})
    body = SCORE.partition(": ")[2]
    parsed = simple.parse(body)
    program = cel.NewEnv(variables={"r": cel.Type.DYN}).compile(
        "double(r.qty) * r.price * (r.country == 'de' ? 0.9 : 1.0) + double(size(r.name))"
    )

    def simply(record):
        simple.names = {"r": record}
        return simple.eval(body, parsed)

    heading("Scoring one record", "Evaluator", "call / lambda")
    for name, rival in {
        "cloudpickle": cloudpickle.loads(cloudpickle.dumps(function)),
        "exprser": exprser.deserialize(exprser.serialize(function)),
        "RestrictedPython": eval(RestrictedPython.compile_restricted(SCORE, mode="eval"), scope),
        "cel-expr-python": lambda record: program.eval(data={"r": record}).value(),
        "simpleeval": simply,
    }.items():
        assert rival(ORDER) == function(ORDER), name
        row(name, ratio(rival, function, ORDER))


def imports():
    def python(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    heading("Importing", "Statement", "ms")
    for code in ("pass", "import exprser", "import cloudpickle"):
        row(f"`{code}`", 1000 * min(timeit.repeat(python(code), number=1, repeat=15)))


def run():
    # Otherwise cloudpickle sends just the names of this folder's functions.
    cloudpickle.register_pickle_by_value(sys.modules["lambdas"])
    shipping()
    evaluators()
    imports()
