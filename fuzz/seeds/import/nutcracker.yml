carts:
  listen: 127.0.0.1:22121
  hash: murmur
  hash_tag: "{}"
  distribution: modula
  redis: true
  timeout: 400
  servers:
   - 127.0.0.1:6379:2 one
   - 127.0.0.1:6380:1 two
pages:
  listen: /tmp/pages.sock 0666
  servers:
   - 127.0.0.1:11211:1
   - ::1:11212:1
