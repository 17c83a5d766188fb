version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nolintlint
    - protogetter
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      rules:
        services-meet-through-proto:
          files: ["**/internal/**", "!**/cmd/recoup/**", "!**/services/**"]
          deny:
            - pkg: github.com/recoup/recoup/services
              desc: shared packages know nothing of the services
        control-never-touches-a-host:
          files: ["**/internal/control/**", "**/services/launch/**", "**/services/recovery/**"]
          deny:
            - pkg: github.com/recoup/recoup/internal/host
              desc: the control plane reaches a host only through proto/
        hosts-never-call-back:
          files: ["**/internal/host/**", "**/services/executor/**", "**/services/materializer/**"]
          deny:
            - pkg: github.com/recoup/recoup/internal/control
              desc: a host knows nothing of the control plane
        model-and-base-stand-alone:
          files: ["**/internal/model/**", "**/internal/base/**"]
          deny:
            - pkg: github.com/recoup/recoup/internal/control
              desc: model and base are used on both sides, and so import neither
            - pkg: github.com/recoup/recoup/internal/host
              desc: model and base are used on both sides, and so import neither
        launch:
          files: ["**/services/launch/**"]
          list-mode: lax
          allow: [github.com/recoup/recoup/services/launch]
          deny: &other-services
            - pkg: github.com/recoup/recoup/services
              desc: services meet only through proto/, also inside one process
        recovery:
          files: ["**/services/recovery/**"]
          list-mode: lax
          allow: [github.com/recoup/recoup/services/recovery]
          deny: *other-services
        materializer:
          files: ["**/services/materializer/**"]
          list-mode: lax
          allow: [github.com/recoup/recoup/services/materializer]
          deny: *other-services
        executor:
          files: ["**/services/executor/**"]
          list-mode: lax
          allow: [github.com/recoup/recoup/services/executor]
          deny: *other-services
        calls-never-go-back:
          files: ["**/services/recovery/**", "**/services/executor/**", "**/services/materializer/**"]
          deny:
            - pkg: github.com/recoup/recoup/pkg/api/launch
              desc: launch calls the other services, and none of them calls launch
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/recoup/recoup]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
