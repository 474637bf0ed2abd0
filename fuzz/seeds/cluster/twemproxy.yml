algorithm: twemproxy
distribution: modula
hash: crc32
nodes:
- a:1
- {address: "/b", weight: 3}
