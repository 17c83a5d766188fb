# From the top of the repository:
#
#   docker build -f deploy/Dockerfile --target control -t recoup-control:dev .
#   docker build -f deploy/Dockerfile --target host -t recoup-host:dev .

ARG GO_IMAGE=golang:1.26
# It needs nothing, unless the database or the collector has a public certificate.
ARG CONTROL_IMAGE=alpine:3
# It needs a shell, git, Node.js with npm, and whatever your gates run.
ARG HOST_IMAGE=node:22-bookworm

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/recoup ./cmd/recoup

FROM ${CONTROL_IMAGE} AS control
COPY --from=build /out/recoup /usr/local/bin/recoup
USER 1000:1000
ENTRYPOINT ["/usr/local/bin/recoup"]

FROM ${HOST_IMAGE} AS host
COPY --from=build /out/recoup /usr/local/bin/recoup
USER 1000:1000
ENTRYPOINT ["/usr/local/bin/recoup"]
