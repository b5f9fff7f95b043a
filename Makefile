# Every target first installs the tools that it lacks into the user's cache: see scripts/with-tools.

CARGO_TARGET_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pintle/target
export CARGO_TARGET_DIR
# Each end-to-end test runs a host, and some a control plane of their own.
RUST_TEST_THREADS ?= 4
export RUST_TEST_THREADS

WITH := scripts/with-tools
CARGO := $(WITH) rust -- cargo
KUBERNETES := kubernetes
CARGO_TEST = $(WITH) rust $(KUBERNETES) postgres shipping monitoring python node -- cargo test --workspace --locked --no-fail-fast
RELEASE := $(CARGO_TARGET_DIR)/release

.PHONY: sdk-tests guests languages check-install docs freeze
.PHONY: help demo test faults compat compat-old soak fuzz bench lint dist plugins build tools clean
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

demo: tools plugins ## Run plugins against a throw-away local control plane
	@$(WITH) rust kubernetes -- scripts/demo

test: tools plugins guests sdk-tests ## Run the tests; ARGS=site:: picks some by name
	$(CARGO_TEST) $(ARGS)

sdk-tests: ## Test the Python and JavaScript SDKs natively
	$(WITH) python -- pytest --quiet -p no:cacheprovider guest-sdk/python
	$(WITH) node -- npm --prefix guest-sdk/js --silent test

languages: tools plugins guests ## Also run the slow tests of Python and Rust projects, which `make test` runs for JavaScript
	PINTLE_LANGUAGES=all $(CARGO_TEST) --test e2e languages::

guests: build ## Build the Python and JavaScript plugins that the tests share
	$(WITH) python node -- scripts/build-guests "$(CARGO_TARGET_DIR)/debug/pintle" "$(CARGO_TARGET_DIR)" echo

faults: tools plugins ## Try every injected fault, of which `make test` tries a sample
	PINTLE_FAULTS=all $(CARGO_TEST) --test e2e -- faults:: shipping::reloads::

compat: compat-old ## Run the end-to-end tests on the oldest and the newest Kubernetes that are supported
	$(CARGO_TEST) --test e2e

compat-old: KUBERNETES := old-kubernetes
compat-old: tools plugins guests
	$(CARGO_TEST) --test e2e $(ARGS)

soak: tools plugins ## Churn parents, versions and replicas for 30 minutes, and check that nothing grows
	PINTLE_SOAK_MINUTES=30 $(CARGO_TEST) --test e2e -- production::soak::

fuzz: ## Fuzz each parser for SECONDS=60; it needs a C++ compiler
	$(WITH) rust -- scripts/fuzz $(or $(SECONDS),60)

bench: tools ## Run the benchmarks against a release build; ARGS="comparison --runs 5" picks some
	$(CARGO) build --release --locked --package pintle --package pintle-bench --features pintle-bench/bench
	$(WITH) rust -- scripts/build-plugins "$(RELEASE)/pintle" "$(CARGO_TARGET_DIR)/plugins"
	$(WITH) python node -- scripts/build-guests "$(RELEASE)/pintle" "$(CARGO_TARGET_DIR)" site
	PINTLE_TEST_BINARY="$(RELEASE)/pintle" $(WITH) kubernetes kopf -- "$(RELEASE)/pintle-bench" $(ARGS)

lint: ## Check formatting and run the linters
	$(CARGO) fmt --all --check
	$(WITH) linters -- scripts/lint-scripts
	$(WITH) node -- scripts/lint-js
	$(WITH) linters -- actionlint
	$(WITH) rust linters -- cargo deny --locked check --deny warnings licenses bans sources
	$(CARGO) clippy --workspace --all-targets --features pintle-bench/bench --locked -- -D warnings

dist: ## Leave a release build in dist/pintle, the plugins in dist/plugins, and an archive of both
	$(CARGO) build --release --locked --package pintle
	mkdir -p dist
	install "$(RELEASE)/pintle" dist/pintle
	$(WITH) rust -- scripts/build-plugins dist/pintle dist/plugins
	$(WITH) rust -- scripts/archive

check-install: dist ## Install the last commit in each way that users do, and try it outside the checkout
	$(WITH) rust kubernetes python node -- scripts/check-install

docs: build ## Write the pages of the manual that are made from the binary
	PINTLE_WRITE_DOCS=1 $(CARGO) test --workspace --locked --test e2e manual::the_page

freeze: tools plugins guests ## Write tests/released/VERSION, which every later version must go on passing
	$(CARGO_TEST) --test e2e -- --ignored released::freeze::

plugins: build ## Build the plugins into the target folder
	$(WITH) rust -- scripts/build-plugins "$(CARGO_TARGET_DIR)/debug/pintle" "$(CARGO_TARGET_DIR)/plugins"

# --examples makes Cargo choose features as it does for tests, so that dependencies compile only once.
build: ## Build pintle for development
	$(CARGO) build --workspace --locked --bins --examples

tools: ## Install Rust and the Kubernetes servers, if they are missing
	@$(WITH) rust kubernetes

clean: ## Remove the build output, but not the tools
	$(CARGO) clean
	rm -rf dist
