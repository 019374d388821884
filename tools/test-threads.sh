#!/usr/bin/env bash
# Runs the threaded tests under ThreadSanitizer. Run through ./dev exec, after ./dev build midframe_thread_tests.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The driver is not instrumented, so its own locking cannot be seen. Older kernels' layouts are all that the
# sanitizer knows, hence setarch.
export TSAN_OPTIONS="halt_on_error=1 ignore_noninstrumented_modules=1"
MIDFRAME_WEIGHTS_DIR=${MIDFRAME_WEIGHTS_DIR:-build/share/midframe/weights} setarch -R build/bin/midframe_thread_tests "$@"
