# A sample pool to try the commands on. Only `nodes` is required.
name: sessions
nodes:
  - {name: cache-a, address: "127.0.0.1:11211"}
  - {name: cache-b, address: "127.0.0.1:11212"}
  - {name: cache-c, address: "127.0.0.1:11213"}
