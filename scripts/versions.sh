# shellcheck shell=bash disable=SC2034
# The versions that scripts/with-tools installs when a tool is missing.

channel=conda-forge

rust_packages="rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0"
kubernetes_packages="kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16"
# The oldest that is supported, for `make compat`.
old_kubernetes_packages="kubernetes-server=1.29.4 kubernetes-client=1.29.4 etcd=3.4.16"
postgres_packages="postgresql=18.6"
shipping_packages="cosign=3.0.4 oras=1.2.3 kubernetes-helm=4.2.0 lua=5.4.8"
node_packages="nodejs=26.10.0"
python_packages="python=3.11.17"
linter_packages="shellcheck=0.11.0 ruff=0.16.9 mypy=2.3.0 actionlint=1.7.12 cargo-deny=0.19.0"

# From PyPI. It installs the packages above where micromamba is not at hand.
rattler_requirement="py-rattler==0.30.0"

# From PyPI, for Python plugins. `pintle build` asks for this version of componentize-py.
python_requirements="componentize-py==0.25.1 pytest==9.2.0"

# From PyPI, for `make bench`.
kopf_requirements="kopf==1.45.2"
