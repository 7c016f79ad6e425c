# Input for jq.sh.
[
  range(30000)
  | {id: ., name: "user\(. * 7919 % 10007)", tags: [(. % 13 | tostring), (. % 101 | tostring)]}
]
| tojson
| fromjson
| group_by(.tags[1])
| map({k: .[0].tags[1], n: (map(.name | split("r") | join("-")) | unique | length)})
| map(.n)
| add
