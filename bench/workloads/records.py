"""Input for python.sh."""
import ast
import json

SOURCE = "".join(
    f"def f{i}(a, b):\n"
    f"    return [x * {i} + b for x in a if x % 3] or {{'k': (a, b)}}\n"
    for i in range(200)
)

total = 0
for _ in range(6):
    rows = [
        {
            "id": i,
            "name": "user%d" % (i * 7919 % 10007),
            "tags": [str(i % 13), str(i % 101)],
            "w": i / 8,
        }
        for i in range(10000)
    ]
    parsed = json.loads(json.dumps(rows))
    groups: dict[str, list[str]] = {}
    for row in sorted(parsed, key=lambda x: (x["name"], x["id"])):
        groups.setdefault(row["tags"][1], []).append(row["name"].upper())
    tree = ast.parse(SOURCE)
    total += len(groups) + sum(1 for _ in ast.walk(tree))
    total += len(compile(tree, "m", "exec").co_consts)
print(total)
