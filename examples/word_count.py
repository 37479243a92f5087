"""How often each word occurs, whatever its case.

exprser run examples/word_count.py book.txt
exprser run examples/word_count.py:report book.txt -o out
"""

from exprser_runtime import Job

job = (
    Job.lines()
    .flat_map(lambda line: line.lower().split())
    .map(lambda word: (word, 1))
    .reduce_by_key(lambda a, b: a + b)
)

commonest = job.top(10, key=lambda pair: pair[1])

report = job.json_report(indent=2)
