# Every target first installs the tools that it lacks into the user's cache: see scripts/with-tools.

CARGO_TARGET_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/pintle/target
export CARGO_TARGET_DIR
# Each end-to-end test runs a host, and some a control plane of their own.
RUST_TEST_THREADS ?= 4
export RUST_TEST_THREADS

WITH := scripts/with-tools
CARGO := $(WITH) rust -- cargo
CARGO_TEST := $(WITH) rust kubernetes postgres shipping -- cargo test --workspace --locked --no-fail-fast

.PHONY: help demo test faults lint dist plugins build tools clean
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-8s %s\n", $$1, $$2 }' Makefile

demo: tools plugins ## Run plugins against a throw-away local control plane
	@$(WITH) rust kubernetes -- scripts/demo

test: tools plugins ## Run the tests; ARGS=site:: picks some by name
	$(CARGO_TEST) $(ARGS)

faults: tools plugins ## Try every injected fault, of which `make test` tries a sample
	PINTLE_FAULTS=all $(CARGO_TEST) --test e2e faults::

lint: ## Check formatting and run the linters
	$(CARGO) fmt --all --check
	$(WITH) linters -- scripts/lint-scripts
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings

dist: ## Leave a release build in dist/pintle and the plugins in dist/plugins
	$(CARGO) build --release --locked --package pintle
	mkdir -p dist
	install "$(CARGO_TARGET_DIR)/release/pintle" dist/pintle
	$(WITH) rust -- scripts/build-plugins dist/pintle dist/plugins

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
