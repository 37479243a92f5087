"""ipaddress. A network is small, but iterating over it is not: each address is charged."""

from __future__ import annotations

import ipaddress
from typing import Any

from ..declare import Topic
from ..entry import Cost, Trait
from ..shapes import ANY, BOOL, INT, Shape

TOPIC = Topic(traits=Trait.EXPANDS)
function, method = TOPIC.function, TOPIC.method

_MAKE = Cost(100, growth=0)
_MANY = Cost(100, endless=True)


def _hosts(network: Any) -> Any:
    # A network of one or two addresses hides the class's method behind one of its own.
    return iter(network.hosts())


for _kind, _params, _v4, _v6 in (
    ("Address", "address", "192.0.2.1", "2001:db8::1"),
    ("Interface", "address", "192.0.2.1/24", "2001:db8::1/64"),
    ("Network", "address, strict:peek=", "192.0.2.0/24", "2001:db8::/64"),
):
    _name = f"ipaddress.ip_{_kind.lower()}"
    function(f"{_name}({_params})", ANY, Cost(100), f'{_name}("{_v4}").version', 4)
    for _version, _text in ((4, _v4), (6, _v6)):
        _class = f"IPv{_version}{_kind}"
        _example = f'str(ipaddress.{_class}("{_text}"))'
        _shape = Shape(getattr(ipaddress, _class))
        function(f"ipaddress.{_class}({_params})", _shape, Cost(100), _example, _text)

for _version, _text in ((4, "192.0.2.0/30"), (6, "2001:db8::/126")):
    _class, _net = f"ipaddress.IPv{_version}Network", f'ipaddress.ip_network("{_text}")'
    for _name in ("overlaps", "subnet_of", "supernet_of"):
        method(
            f"{_class}.{_name}(self:peek, other:peek)", BOOL, _MAKE, f"{_net}.{_name}({_net})", True
        )
    method(
        f"{_class}.compare_networks(self:peek, other:peek)",
        INT,
        _MAKE,
        f"{_net}.compare_networks({_net})",
        0,
    )
    _example = f"{_net}.supernet().num_addresses"
    method(f"{_class}.supernet(self:peek, prefixlen_diff=, new_prefix=)", ANY, _MAKE, _example, 8)
    _example = f"len(list({_net}.hosts()))"
    _count = 2 if _version == 4 else 3
    method(f"{_class}.hosts(self:peek)", ANY, _MANY, _example, _count, run=_hosts, lazy=True)
    for _signature, _arguments, _count in (
        ("subnets(self:peek, prefixlen_diff=, new_prefix=)", "", 2),
        ("address_exclude(self:peek, other:peek)", _net, 0),
    ):
        _example = f"len(list({_net}.{_signature.partition('(')[0]}({_arguments})))"
        method(f"{_class}.{_signature}", ANY, _MANY, _example, _count, lazy=True)

function(
    "ipaddress.collapse_addresses(addresses)",
    ANY,
    Cost(100, 32),
    'len(list(ipaddress.collapse_addresses([ipaddress.ip_network("192.0.2.0/30")] * 2)))',
    1,
    lazy=True,
)
function(
    "ipaddress.summarize_address_range(first, last)",
    ANY,
    _MANY,
    "len([*ipaddress.summarize_address_range(ipaddress.ip_address(1), ipaddress.ip_address(3))])",
    2,
    lazy=True,
)
