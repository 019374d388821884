#!/usr/bin/env bash
# Runs Python beside pywebnn, and sets that up on first use.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../../.." && pwd)
# shellcheck source=tools/environment.sh
source "$root/tools/environment.sh"

provide_environment "$root/bindings/web/test/webnn/environment.yml"
exec "$prefix/bin/python" -B "$@"
