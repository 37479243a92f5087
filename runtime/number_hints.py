"""Why `int` or `float` refused a value, where the value shows a likely cause."""

from __future__ import annotations

import re

_REFUSAL = re.compile(
    r"(?:invalid literal for (int)\(\) with base 10|could not convert string to float): "
    r"""(['"])(.*)\2"""
)
_MISSING = r"(?i)|-+|\?|#?n/?a|nan|null|none|nil|missing|unknown|\\\\N|#[a-z/0]+[!?]"
_MISSING_CAUSE = "a missing value: filter such records out first, or give a default for it"
_CAUSES = (
    (_MISSING, _MISSING_CAUSE),
    (
        r"[-+]?[1-9]\d{0,2},\d{3}",
        'a thousands separator, as in {0}(s.replace(",", "")), or else a decimal comma, '
        'as in float(s.replace(",", "."))',
    ),
    (
        r"[-+]?\d{1,3}(,\d{2,3})*,\d{3}(\.\d+|(,\d{3})+)",
        'a thousands separator: write {0}(s.replace(",", ""))',
    ),
    (r"[-+]?\d*,\d+", 'a decimal comma: write float(s.replace(",", "."))'),
    (
        r"[-+]?\d{1,3}(\.\d{3})+(,\d+|\.\d{3})",
        "a point as the thousands separator, and so any comma as a decimal comma: "
        'write float(s.replace(".", "").replace(",", "."))',
    ),
    (
        r"[-+]?\d{1,3}(( |'|\u2019|\\xa0|\\u202f)\d{3})+([.,]\d+)?",
        'a thousands separator: remove it first, as in {0}(re.sub(r"[^-0-9.]", "", s)); '
        "replace a decimal comma with a point before that",
    ),
    (
        r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?",
        "a decimal point or an exponent, which int() refuses: write float(s) or int(float(s))",
    ),
    (
        r"[-+]?[$€£¥]\s?[-\d.,]+|[-\d.,]+\s?[$€£¥%]",
        'a currency or percent sign: remove it first, as in {0}(s.strip("$€£¥% "))',
    ),
    (r"[\u2212\u2013][\d.]+", 'a typeset minus sign: write {0}("-" + s[1:]) for such values'),
    (r"\([\d.]+\)", 'a negative number in brackets: write {0}(s.replace("(", "-").strip(")"))'),
    (r"-?[\d.]+ [^\W\d]{1,8}", "a unit after the number: write {0}(s.split()[0])"),
)


def number_hint(error: Exception) -> str:
    """A hint for a step that failed with `error`, or "" if there is none."""
    if type(error) is ValueError and (found := _REFUSAL.fullmatch(str(error)[:200])):
        for pattern, cause in _CAUSES:
            if re.fullmatch(pattern, found[3].strip()):
                convert = "int" if found[1] and "." not in found[3] else "float"
                return f"the likely cause is {cause.format(convert)}"
    if type(error) is TypeError and re.fullmatch(r"(int|float)\(\) .* not 'NoneType'", str(error)):
        return f"the likely cause is {_MISSING_CAUSE}"
    if type(error).__name__ == "InvalidOperation" and "ConversionSyntax" in str(error):
        # Decimal's error does not quote the text.
        return "the likely cause is a decimal comma, a thousands separator or a missing value"
    return ""
