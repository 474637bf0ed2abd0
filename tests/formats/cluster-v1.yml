# Every key of the first cluster file format that a table takes.
name: sample
version: 7
algorithm: table
hash: xxh3
hash_tag: "{}"
table_size: 65536
replicas: 2
nodes:
  - {address: "127.0.0.1:11211", slots: "0-9999,60000-65535"}
  - {name: cache-b, address: "127.0.0.1:11212", weight: 2, zone: b, slots: "10000-39999"}
  - name: "007"
    zone: b
    down: false
    slots: "40000-49999"
  - {name: no, down: true, slots: "50000-59999"}
proxy:
  protocol: memcached
  listen: 127.0.0.1:22122
