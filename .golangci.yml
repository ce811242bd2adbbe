version: "2"
run:
  build-tags: [cluster]
  allow-serial-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nolintlint, revive, unconvert, usetesting, wastedassign]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
