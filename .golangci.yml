version: "2"

run:
  relative-path-mode: gomod

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, gocritic, intrange, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # A tool's error is prose for a model, in whole sentences.
      checks: [all, -ST1005]
    depguard:
      rules:
        small-binary:
          list-mode: lax
          files: ["!$test"]
          deny:
            - {pkg: text/template, desc: its reflection has the linker keep every exported method}
            - {pkg: html/template, desc: its reflection has the linker keep every exported method}
        events:
          files: ["${base-path}/events/**", "!$test"]
          allow: [$gostd]
        bus:
          list-mode: lax
          files: ["${base-path}/bus/**", "!$test"]
          allow: [github.com/kamaji/kamaji/bus, github.com/kamaji/kamaji/events, github.com/kamaji/kamaji/internal/atomicfile]
          deny:
            - {pkg: github.com/kamaji/kamaji, desc: the bus imports only events}
        below-the-services:
          list-mode: lax
          files: ["${base-path}/ledger/**", "${base-path}/models/**", "${base-path}/workspace/**", "${base-path}/internal/protocol/**", "!$test"]
          deny:
            - {pkg: github.com/kamaji/kamaji/agents, desc: imports run one way}
            - {pkg: github.com/kamaji/kamaji/toolworkers, desc: imports run one way}
            - {pkg: github.com/kamaji/kamaji/permissions, desc: imports run one way}
            - {pkg: github.com/kamaji/kamaji/dashboard, desc: imports run one way}
            - {pkg: github.com/kamaji/kamaji/web, desc: imports run one way}
            - {pkg: github.com/kamaji/kamaji/consciousness, desc: imports run one way}
            - {pkg: github.com/kamaji/kamaji/internal/app, desc: imports run one way}
        agents:
          list-mode: lax
          files: ["${base-path}/agents/**", "!$test"]
          deny:
            - {pkg: github.com/kamaji/kamaji/toolworkers, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/permissions, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/dashboard, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/web, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/consciousness, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/internal/app, desc: services meet on the bus}
        toolworkers:
          list-mode: lax
          files: ["${base-path}/toolworkers/**", "!$test"]
          deny:
            - {pkg: github.com/kamaji/kamaji/agents, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/permissions, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/dashboard, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/web, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/consciousness, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/internal/app, desc: services meet on the bus}
        permissions:
          list-mode: lax
          files: ["${base-path}/permissions/**", "!$test"]
          deny:
            - {pkg: github.com/kamaji/kamaji/agents, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/toolworkers, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/dashboard, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/web, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/consciousness, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/internal/app, desc: services meet on the bus}
        consciousness:
          list-mode: lax
          files: ["${base-path}/consciousness/**", "!$test"]
          deny:
            - {pkg: github.com/kamaji/kamaji/agents, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/toolworkers, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/permissions, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/dashboard, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/web, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/internal/app, desc: services meet on the bus}
        web:
          list-mode: lax
          files: ["${base-path}/web/**", "!$test"]
          deny:
            - {pkg: github.com/kamaji/kamaji/agents, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/toolworkers, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/permissions, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/consciousness, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/dashboard, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/internal/app, desc: services meet on the bus}
        dashboard:
          list-mode: lax
          files: ["${base-path}/dashboard/**", "!$test"]
          deny:
            - {pkg: github.com/kamaji/kamaji/web, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/agents, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/toolworkers, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/permissions, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/consciousness, desc: services meet on the bus}
            - {pkg: github.com/kamaji/kamaji/internal/app, desc: services meet on the bus}
        pure:
          list-mode: lax
          files: ["${base-path}/agents/internal/loop/**", "${base-path}/consciousness/internal/mind/**", "${base-path}/consciousness/mistake/**", "!$test"]
          deny:
            - {pkg: os, desc: a fold has no effects}
            - {pkg: net, desc: a fold has no effects}
            - {pkg: math/rand, desc: a fold has no effects}
            - {pkg: crypto/rand, desc: a fold has no effects}
            - {pkg: github.com/google/uuid, desc: a fold has no effects}
  exclusions:
    rules:
      # A deferred Close only releases; a Close that can lose data is checked where it is called.
      - {linters: [errcheck], source: 'defer .*\.Close\(\)'}
