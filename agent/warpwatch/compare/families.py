"""Recognises a kernel that was only renamed."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Set

Geometries = Mapping[str, Set[tuple[int, ...]]]

# An open-ended run that is searched for from every place takes quadratic time.
_INCIDENTAL = re.compile(
    "|".join(
        [
            r"^void |\.kd$| ?\[clone [^\[\]]*\]|\.(?:llvm|intern|__uniq)\.\w+",
            r"(?<![A-Za-z\d])cutlass(?:\dx)?_",
            r"\(anonymous namespace\)::|<unnamed>::|\d{0,9}_GLOBAL__N_\w*(?:::)?",
            r"_INTERNAL_[\da-f]{8}_\w{0,1024}+::",
            r"\((?:unsigned )?(?:int|long|bool)\)(?=-?\d)",
        ]
    )
)
_INDUCTOR_INDEX = re.compile(r"^(triton_\w*?)_\d+(?:_(?:\d+[a-z]+)+)?$")


def family(name: str) -> str:
    """The name without what a rebuild or a library's next release changes by itself."""
    return "".join(_INDUCTOR_INDEX.sub(r"\1", _INCIDENTAL.sub("", name)).split())


def renames(before: Geometries, after: Geometries) -> dict[str, str]:
    """Old names by new name. Within a family, equal geometries settle which is which."""
    gone, new = before.keys() - after.keys(), after.keys() - before.keys()
    found: dict[str, str] = {}
    traits: tuple[Callable[[str, Geometries], Hashable], ...] = (
        lambda name, _: family(name),
        lambda name, side: (family(name), frozenset(side[name])),
    )
    for trait in traits if gone and new else ():
        alike: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for name in gone - set(found.values()):
            alike[trait(name, before)][0].append(name)
        for name in new - found.keys():
            alike[trait(name, after)][1].append(name)
        found |= {now[0]: was[0] for was, now in alike.values() if len(was) == len(now) == 1}
    return found
