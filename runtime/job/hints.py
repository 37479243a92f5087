"""What to write instead of a method of PySpark's RDD that a job lacks."""

from __future__ import annotations

import re

_ON_SPARK = "apply(source), which runs the job on Spark and gives an RDD"
_NOTHING_KEPT = "nothing: a job keeps no data between runs"
_HINTS = {
    "left_outer_join": "left_join(other)",
    "right_outer_join": "right_join(other)",
    "full_outer_join": "full_join(other)",
    "group_with": "cogroup(*others)",
    "first": "take(1)",
    "is_empty": "take(1).count(), which gives 0 or 1",
    "lookup": "filter(lambda pair: pair[0] == key).values()",
    "fold": "aggregate(zero, f, f)",
    "tree_aggregate": "aggregate(zero, add, merge)",
    "tree_reduce": "reduce(f)",
    "group_by": "key_by(f).group_by_key()",
    "glom": "map_partitions(lambda records: [list(records)])",
    "histogram": "map(lambda x: bisect.bisect(edges, x)).count_by_value()",
    "zip_with_unique_id": "zip_with_index()",
    "zip": "zip_with_index() on each job, then join them by index",
    "count_approx": "count()",
    "count_approx_distinct": "distinct().count()",
    "sum_approx": "sum()",
    "mean_approx": "mean()",
    "stdev": 'stats().map(lambda s: s["stdev"])',
    "variance": 'stats().map(lambda s: s["variance"])',
    "sample_stdev": 'stats().map(lambda s: s["stdev"] * (s["count"] / (s["count"] - 1)) ** 0.5)',
    "sample_variance": 'stats().map(lambda s: s["variance"] * s["count"] / (s["count"] - 1))',
    "take_sample": "sample(fraction, seed=seed).take(n)",
    "sample_by_key": "filter(...).sample(fraction) for each key, then union",
    "random_split": "filter(lambda r: zlib.crc32(repr(r).encode()) % 100 < 80), and its opposite",
    "repartition_and_sort_within_partitions": "sort_by_key()",
    "collect_as_map": "dict(job.collect(source))",
    "reduce_by_key_locally": "dict(job.reduce_by_key(f).collect(source))",
    "collect_with_job_group": "collect(source)",
    "to_local_iterator": "stream(source)",
    "to_df": "to_arrow(source)",
    "to_debug_string": "explain()",
    "pipe": "`exprser run job.py | command`, or a host function",
    "save_as_text_file": "run(source, folder)",
    "save_as_pickle_file": 'run(source, folder, format="records")',
    "foreach foreach_partition": "run(source, function)",
    "cache persist": "Job.outputs(a=..., b=...), which reads its input once",
    "map_partitions_with_index map_partitions_with_split": (
        "zip_with_index(), or Job.csv() to skip a header"
    ),
    "coalesce repartition partition_by get_num_partitions": (
        "run(source, folder, reducers=n) to choose the number of files"
    ),
    "checkpoint local_checkpoint": 'run(source, folder, format="records"), then Job.records()',
    "save_as_hadoop_dataset save_as_hadoop_file save_as_sequence_file": _ON_SPARK,
    "save_as_new_apihadoop_dataset save_as_new_apihadoop_file": _ON_SPARK,
    "barrier context with_resources get_resource_profile id name set_name": _ON_SPARK,
    "unpersist get_storage_level clean_shuffle_dependencies": _NOTHING_KEPT,
    "get_checkpoint_file is_checkpointed is_locally_checkpointed": _NOTHING_KEPT,
}
_INSTEAD = {name: hint for names, hint in _HINTS.items() for name in names.split()}


def missing_method(job: object, name: str) -> AttributeError:
    spelled = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    renamed = spelled != name and hasattr(type(job), spelled)
    instead = spelled if renamed else _INSTEAD.get(spelled)
    return AttributeError(f"a Job has no {name!r}" + (f"; use {instead}" if instead else ""))
