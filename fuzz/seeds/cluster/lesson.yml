# The textbook ring, with one point for each node. Adding a node moves 310 of these 1,000 keys:
#   seq -f lesson-%g 0 999 | gyre plan examples/lesson.yml --add cache-D --keys -
name: lessons
hash: md5_low32
points: 1
point_label: "{name}"
nodes: [cache-A, cache-B, cache-C]
