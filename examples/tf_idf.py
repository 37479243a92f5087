"""The five words that best set each document in a folder apart, by TF-IDF.

exprser run examples/tf_idf.py documents/
"""

import heapq
import math
import re
from collections import Counter

import exprser
from exprser_runtime import Job

WORD = re.compile(r"\w+")


@exprser.helper
def frequencies(document):
    name, text = document
    words = WORD.findall(text.lower())
    for word, count in Counter(words).items():
        yield word, (name, count / len(words))


@exprser.helper
def scores(joined):
    (word, uses), documents = joined
    rarity = math.log(documents / len(uses))
    return [(name, (share * rarity, word)) for name, share in uses]


documents = Job.files()

# A join on a constant key hands the number of documents to every word.
how_many = documents.count().key_by(lambda count: 0)
uses = documents.flat_map(frequencies).group_by_key().key_by(lambda word_and_uses: 0)

job = (
    uses.join(how_many)
    .values()
    .flat_map(scores)
    .group_by_key()
    .map_values(lambda scored: [word for _, word in heapq.nlargest(5, scored)])
)
