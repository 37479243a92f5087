"""What to write instead of a PySpark method that a job lacks. docs/migrating.md has the table."""

from __future__ import annotations

import re

_INSTEAD = {
    "left_outer_join": "left_join(other)",
    "right_outer_join": "right_join(other)",
    "full_outer_join": "full_join(other)",
    "take_ordered": "sort_by(key).take(n)",
    "first": "take(1)",
    "sum": "aggregate(0, operator.add, operator.add)",
    "max": "reduce(max)",
    "min": "reduce(min)",
    "fold": "aggregate(zero, f, f)",
    "fold_by_key": "aggregate_by_key(zero, f, f)",
    "group_by": "key_by(f).group_by_key()",
    "collect_as_map": "dict(job.collect(source))",
    "to_local_iterator": "stream(source)",
    "foreach": "run(source, function)",
    "save_as_text_file": "run(source, folder)",
    "map_partitions": "map, with a host function for what is set up once",
    **dict.fromkeys(["cache", "persist"], "Job.outputs(a=..., b=...), which reads its input once"),
    **dict.fromkeys(["coalesce", "repartition"], "run(source, folder, reducers=n)"),
}


def missing_method(job: object, name: str) -> AttributeError:
    spelled = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    renamed = spelled != name and hasattr(type(job), spelled)
    instead = spelled if renamed else _INSTEAD.get(spelled)
    return AttributeError(f"a Job has no {name!r}" + (f"; use {instead}" if instead else ""))
