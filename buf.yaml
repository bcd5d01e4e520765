version: v2
modules:
  - path: protos
    excludes: [protos/gen, protos/third_party]
    lint:
      use: [STANDARD, COMMENT_SERVICE, COMMENT_RPC]
    breaking:
      use: [WIRE_JSON]
  - path: protos/third_party
    lint:
      ignore: [protos/third_party]
    breaking:
      ignore: [protos/third_party]
