algorithm: jump
hash: none
buckets: 70000
