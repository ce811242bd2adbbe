# CONTRIBUTING.md says what each target does.

# $(call files,PATTERN) lists the project's files. git alone would also list those deleted since the last commit.
files = $(wildcard $(shell git ls-files -co --exclude-standard '$(1)'))

MODULE  := github.com/kinship/kinship
MODULES := $(sort $(patsubst %/,%,$(dir $(call files,*go.mod))))
TOOLS   := $(CURDIR)/.tools

# These require the oldest supported versions of the Kubernetes libraries. The other modules share one set of the newest.
PUBLISHED := children .

# children replaces the root module with this checkout, so from there one pattern matches the packages of both.
LIBRARY_TEST := go test -C children
LIBRARY      := $(MODULE)/...

# With -trimpath, a package is compiled once, whichever folder it is in: the module cache, a vendor folder or a copy.
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath

KUBERNETES ?= 1.34.3
CHAOSTIME  ?= 2m
FUZZTIME   ?= 2m
SEED       ?= 0
COUNT      ?= 10

GOLANGCI_LINT ?= $(TOOLS)/golangci-lint-2.12.2/bin/golangci-lint
ACTIONLINT    ?= $(TOOLS)/actionlint-1.7.12/bin/actionlint
OLDEST_GO     ?= $(TOOLS)/go-1.24.13/bin/go
KUBECTL       ?= $(TOOLS)/kubectl-$(KUBERNETES)/bin/kubectl
HELM          ?= $(TOOLS)/helm-4.2.0/bin/helm
ASSETS        := $(or $(abspath $(KUBEBUILDER_ASSETS)),$(TOOLS)/kubernetes-$(KUBERNETES)/bin)

# $(call each,MODULES,COMMAND) runs COMMAND in each module.
each = set -e; for m in $(1); do echo "== $$m: $(2)"; (cd $$m && $(2)); done

# $(call installed,PROGRAM) is a prerequisite that installs PROGRAM, unless the user has named their own.
installed = $(filter $(TOOLS)/%,$(1))

BENCH_PARTS := bench-peers bench-scale bench-children bench-cost bench-collisions

.NOTPARALLEL:
.PHONY: test test-examples race cover properties fuzz test-oldest test-latest test-install test-cluster chaos
.PHONY: oldest.mod lint lint-files vet golangci-lint compat api tidy pin tools bench $(BENCH_PARTS) bench-once

# Tests

test:
	$(LIBRARY_TEST) $(LIBRARY)

test-examples:
	go test -C examples ./...

race:
	$(LIBRARY_TEST) -race -timeout 20m $(LIBRARY)

cover:
	scripts/cover.sh $(PUBLISHED)

properties:
	scripts/properties.sh $(SEED)

fuzz:
	@set -e; git grep --untracked -oE '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		echo "== $$file: $$name"; go test -C "$$(dirname "$$file")" -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME); done

# The race detector needs cgo, which is off by default in conda-forge's Go.
test-oldest: $(call installed,$(OLDEST_GO))
	$(OLDEST_GO) version | grep -F ' go1.24'
	env -u GOROOT GOTOOLCHAIN=local PATH="$(dir $(OLDEST_GO)):$$PATH" CGO_ENABLED=1 CC="$$(go env CC)" \
		$(OLDEST_GO) test -C children -race -timeout 20m $(LIBRARY)

# children borrows the go.mod of internal/testing, so that both use one build of the newest versions.
test-latest:
	@set -e; dir=$$(mktemp -d); trap 'rm -r "$$dir"' EXIT; cp internal/testing/go.mod internal/testing/go.sum "$$dir"; \
	go mod edit -module $(MODULE)/children -droprequire $(MODULE)/children -dropreplace $(MODULE)/children \
		-replace $(MODULE)=../ "$$dir/go.mod"; \
	go list -C children -modfile="$$dir/go.mod" -mod=mod -m sigs.k8s.io/controller-runtime k8s.io/apimachinery; \
	$(LIBRARY_TEST) -modfile="$$dir/go.mod" -mod=mod $(LIBRARY)

test-install:
	scripts/install-test.sh

test-cluster chaos bench-cost: export KUBEBUILDER_ASSETS := $(ASSETS)
test-cluster chaos bench-cost: $(call installed,$(ASSETS)/kube-apiserver)

# The tests run these through controlplane.Kubectl and controlplane.Helm.
export KUBECTL HELM
test-cluster: $(call installed,$(KUBECTL) $(HELM))

# Each package starts its own control plane, so -p 1 runs one at a time. TestHazards needs none, and test-examples runs it.
CLUSTER_FLAGS := -tags cluster -p 1 -count=1 -timeout 20m -skip '^(TestChaos|TestHazards)$$'
test-cluster: oldest.mod
	@$(ASSETS)/kube-apiserver --version
	go test -C internal/testing $(CLUSTER_FLAGS) -modfile=oldest.mod ./childrencluster/...
	go test -C internal/testing $(CLUSTER_FLAGS) ./conformance/... ./controlplane/...
	go test -C examples $(CLUSTER_FLAGS) ./...

# With -modfile=oldest.mod, internal/testing is built with the versions that children requires.
oldest.mod:
	@cp children/go.mod internal/testing/oldest.mod && cp children/go.sum internal/testing/oldest.sum
	@go mod edit -C internal/testing -module $(MODULE)/internal/testing -replace $(MODULE)=../.. \
		-require $(MODULE)/children@v0.0.0 -replace $(MODULE)/children=../../children oldest.mod
	@go list -C internal/testing -modfile=oldest.mod -mod=mod -tags cluster -test -deps ./childrencluster/... >/dev/null

# Go adds up the parts of a duration, so the timeout is ten minutes more than CHAOSTIME.
chaos:
	cd examples/database && go test -tags cluster -count=1 -timeout 10m$(CHAOSTIME) -run '^TestChaos$$' -v . \
		-chaos.time=$(CHAOSTIME) -chaos.seed=$(SEED)

# Checks and records

lint: lint-files vet golangci-lint

lint-files: $(call installed,$(ACTIONLINT))
	@unformatted=$$(gofmt -l $(call files,*.go)) && test -z "$$unformatted" || \
		{ echo "gofmt: $$unformatted"; exit 1; }
	$(ACTIONLINT) .github/workflows/*.yml
	@$(call each,$(MODULES),go mod tidy -diff)

vet:
	@$(call each,$(MODULES),go vet -tags cluster ./...)

golangci-lint: $(call installed,$(GOLANGCI_LINT))
	@scripts/golangci.sh $(GOLANGCI_LINT) $(PUBLISHED)
	@scripts/golangci.sh $(GOLANGCI_LINT) $(filter-out $(PUBLISHED),$(MODULES))

# The changelog's first section names the last release.
release = $(firstword $(shell sed -n 's/^.. Upgrading from //p' CHANGELOG.md))

compat:
	scripts/golden.sh $(release)
	scripts/api.sh check $(release)

api:
	scripts/api.sh record

tidy:
	@$(call each,$(MODULES),go mod tidy)

# Users' builds ignore the replace line in children/go.mod, so it must require a commit that they can fetch.
pin:
	go mod edit -C children -require \
		$(MODULE)@v0.0.0-$$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format=%cd)-$$(git rev-parse HEAD | cut -c-12)
	@$(call each,$(MODULES),go mod tidy)

# Benchmarks

bench: $(BENCH_PARTS)

$(BENCH_PARTS): bench-%:
	scripts/bench.sh $* $(COUNT)

bench-once:
	go test -C internal/testing/benchmarks -bench . -benchtime 1x
	go test -C examples/database -run '^$$' -bench Hazards/DeleteDelete -benchtime 1x

# Programs. A folder's name has the version, so that a new version is installed anew.

tools: $(call installed,$(ACTIONLINT) $(GOLANGCI_LINT) $(OLDEST_GO) $(KUBECTL) $(HELM) $(ASSETS)/kube-apiserver)

# $(call conda,PACKAGES,VARIABLE) installs the program that the target names.
conda = command -v micromamba >/dev/null || \
	{ echo "Set $(2), or install micromamba, which then gets $(1) from conda-forge" >&2; exit 1; }; \
	micromamba create -y -q -p $(patsubst %/bin,%,$(@D)) -c conda-forge --override-channels $(1)

$(TOOLS)/golangci-lint-%/bin/golangci-lint:
	@$(call conda,golangci-lint=$*,GOLANGCI_LINT to the path of golangci-lint)

$(TOOLS)/actionlint-%/bin/actionlint:
	@$(call conda,actionlint=$*,ACTIONLINT to the path of actionlint)

$(TOOLS)/go-%/bin/go:
	@$(call conda,go-nocgo=$*,OLDEST_GO to the path of go 1.24)

$(TOOLS)/kubectl-%/bin/kubectl:
	@$(call conda,kubernetes-client=$*,KUBECTL to the path of kubectl)

$(TOOLS)/helm-%/bin/helm:
	@$(call conda,kubernetes-helm=$*,HELM to the path of helm)

$(TOOLS)/kubernetes-%/bin/kube-apiserver:
	@$(call conda,kubernetes-server=$* etcd=3.4.16,KUBEBUILDER_ASSETS to a folder with etcd and Kubernetes' servers)
