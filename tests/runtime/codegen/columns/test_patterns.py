"""Generated patterns find the same matches and groups in RE2 as in Python."""

import os
import random
import re

import exprser
from column_checks import agree, in_columns

ATOMS = [*"aab, é", ".", r"\w", r"\W", r"\s", r"\S", r"\d", "[ab]", "[^a]", "[^, ]", "[a-zé]"]
ATOMS += ["(?:a+|,)", "(?:ab|b|,a)"]
REPEATS = ["", "", "", "+", "+", "*", "?", "+?", "*?", "??", "{2}", "{1,2}", "{2,}"]
ANCHORS = ["^", "$", r"\b", r"\Z"]


def sequence(source, depth):
    def piece():
        roll = source.random()
        if roll < 0.08:
            return source.choice(ANCHORS)
        if roll < 0.35 and depth:
            options = [sequence(source, depth - 1) for _ in range(source.choice([1, 1, 1, 2]))]
            repeat = source.choice(["", "", source.choice(REPEATS)])
            return f"({source.choice(['', '', '?:'])}{'|'.join(options)}){repeat}"
        return source.choice(ATOMS) + source.choice(REPEATS)

    return "".join(piece() for _ in range(source.choice([1, 1, 2, 3, 4, 5][: 2 + 2 * depth])))


def uses(pattern):
    reference = r"<\1>" if pattern.groups else "-"
    return [
        lambda s: (m := pattern.match(s)) and (m.groups(), m[0]),
        lambda s: (m := pattern.search(s)) and (m.groups(), m[0]),
        lambda s: (m := pattern.fullmatch(s)) and m.groups(),
        lambda s: (pattern.findall(s), pattern.split(s), pattern.sub(reference, s)),
    ]


def test_generated_patterns_agree_with_python():
    rows = calls = 0
    for seed in range(int(os.environ.get("SEEDS", 80))):
        source = random.Random(seed)
        text = sequence(source, 2)
        if seed % 5 == 0:
            text = rf"\b{source.choice(ATOMS)}{source.choice(REPEATS)}\b"
        pattern = re.compile(text, source.choice([0, 0, 0, re.I, re.M, re.S, re.A]))
        alphabet = source.choice(["aab, ", "aabA1,  \t\n\0", "aab,  éÉ٣—"])
        texts = [("".join(source.choices(alphabet, k=source.randint(0, 8))),) for _ in range(60)]
        for function in uses(pattern):
            try:
                lowered = in_columns(function)
            except exprser.ExprserError:  # The pattern can take exponential time.
                break
            for _ in range(2):  # The second batch extracts its groups while it matches.
                try:
                    assert not any(agree(lowered, function, texts))
                except AssertionError as error:
                    error.add_note(repr(pattern))
                    raise
            rows, calls = rows + 2 * len(texts), calls + lowered.python_calls
    assert calls < rows / 2


def test_one_class_under_two_sets_of_flags():
    function = lambda s: re.findall(r"(?a:\w)\w", s)
    assert not any(agree(in_columns(function), function, [("aé éa",), ("éé",)]))
