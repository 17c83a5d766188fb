version: v2
clean: true
plugins:
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go]
    out: pkg/api
    opt: module=github.com/recoup/recoup/pkg/api
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go-grpc]
    out: pkg/api
    opt: module=github.com/recoup/recoup/pkg/api
