#!/usr/bin/env bash
# Formatting, lint and types, with warnings as errors. Run through ./dev lint [--fix].
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

files() { git ls-files --cached --others --exclude-standard -- "$@" | xargs -r ls -d 2>/dev/null || true; }
mapfile -t cpp_files < <(files '*.h' '*.hpp' '*.c' '*.cpp')
mapfile -t kernel_files < <(files '*.slang')
mapfile -t shell_files < <(files dev .ci/run '*.sh')
mapfile -t python_sources < <(files '*.py' ':!tests' ':!bindings/web/test')

formatted_kernel() { clang-format --assume-filename="$1.cs" <"$1"; }

if [[ ${1:-} == --fix ]]; then
  for file in "${kernel_files[@]}"; do text=$(formatted_kernel "$file") && echo "$text" >"$file"; done
  clang-format -i "${cpp_files[@]}"
  ruff check --quiet --fix .
  ruff format --quiet .
fi

clang-format --dry-run --Werror "${cpp_files[@]}"
for file in "${kernel_files[@]}"; do formatted_kernel "$file" | diff -u "$file" -; done
shellcheck --external-sources "${shell_files[@]}"
ruff check --quiet .
ruff format --quiet --check .
mypy "${python_sources[@]}"
python tools/layers.py src
tools/web.sh lint
# Building first gives clang-tidy the generated headers, and runs the compiler's own warnings as errors.
cmake --build build
python tools/tidy.py build
echo "lint: clean"
