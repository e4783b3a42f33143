version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    misspell:
      ignore-rules: [licence, cancelled, labelled, rela]
  exclusions:
    # Close, Remove and printing to a terminal have errors that nobody can act on.
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
