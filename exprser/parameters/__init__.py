"""What a run supplies to an approved payload: the values of parameters, and the keys of secrets.

A payload holds only their declarations, which its digest covers. `bind` puts the values into a
loaded tree as constants, so analysis and both back ends treat them as any captured value.
"""

from .binding import PSEUDONYM, bind, checked, declared, secret_names, with_placeholders
from .declaration import Parameter, check_declaration, describe, param
from .secrets import Secret, pseudonym, secret
from .text import from_text, to_json, to_text

__all__ = [
    "PSEUDONYM",
    "Parameter",
    "Secret",
    "bind",
    "check_declaration",
    "checked",
    "declared",
    "describe",
    "from_text",
    "param",
    "pseudonym",
    "secret",
    "secret_names",
    "to_json",
    "to_text",
    "with_placeholders",
]
