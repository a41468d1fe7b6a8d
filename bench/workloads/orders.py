"""A service's daily work: JSON, regular expressions, sorting, recursion. usage: orders.py SCALE"""

import json
import random
import re
import sys
from collections import Counter
from typing import Any

ROUNDS = 45
ADDRESS = re.compile(r"(\w+)@(\w+)\.example")


def make_order(rng: random.Random, depth: int) -> dict[str, Any]:
    return {
        "price": rng.randrange(10_000) / 100,
        "note": f"ask user{rng.randrange(500)}@shop{rng.randrange(20)}.example before noon",
        "parts": [make_order(rng, depth - 1) for _ in range(2 if depth else 0)],
    }


def total(order: dict[str, Any]) -> float:
    return float(order["price"]) + sum(map(total, order["parts"]))


def serve(rng: random.Random) -> int:
    text = json.dumps([make_order(rng, rng.randrange(7)) for _ in range(200)])
    orders = sorted(json.loads(text), key=total)
    shops = Counter(match[2] for match in ADDRESS.finditer(text))
    return len(orders) + len(shops) + len(sorted(text.split()))


if __name__ == "__main__":
    print(sum(serve(random.Random(seed)) for seed in range(ROUNDS * int(sys.argv[1]))))
