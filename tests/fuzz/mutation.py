"""Changes that keep most of an input's structure, so that they reach past its first check."""

import re

from tests.fuzz.seeds import NUMBERS, WORDS

_NUMBER = re.compile(rb"\d+")


def mutated(data, draw):
    numbers = [*_NUMBER.finditer(data)]
    at, word = draw.randrange(len(data) + 1), draw.choice(WORDS)
    choice = draw.randrange(5)
    if choice < 2 and numbers and b"\0" not in data:
        start, end = draw.choice(numbers).span()
        return data[:start] + draw.choice(NUMBERS) + data[end:]
    if choice < 2:
        word = draw.randbytes(1)
    if choice < 3:
        return data[:at] + word + data[at + len(word) :]
    if choice == 3:
        return data[:at] + word + data[at + draw.randrange(4) :]
    return data[:at] + data[max(at + draw.randrange(-40, 40), 0) :]
