#!/usr/bin/env bash
# Tests the adapters against the real harnesses, each in an environment of its own, which is kept for the next run.
# Usage: run.sh [harbor|verl|trl|verifiers|inspect|openenv]...
# Settings: VENVS, the folder for the environments; PYTHON, and PYTHON312 for Harbor.
set -euo pipefail
cd "$(dirname "$0")/.."
venvs=${VENVS:-${TMPDIR:-/tmp}/sciverify-harnesses}
[ $# -gt 0 ] || set -- harbor verl trl verifiers inspect openenv

failed=()
for name in "$@"; do
    python=${PYTHON:-python3}
    case $name in
        harbor) packages=(harbor==0.26.0) python=${PYTHON312:-python3.12} ;;
        verl) packages=(torch==2.13.0 verl==0.9.1) ;;
        trl) packages=(torch==2.13.0 trl==1.21.0) ;;
        verifiers) packages=(verifiers==0.4.0) ;;
        inspect) packages=(inspect-ai==0.3.299) ;;
        openenv) packages=(openenv==0.10.0) ;;
        *) echo "run.sh: unknown harness $name" >&2 && exit 2 ;;
    esac
    venv=$venvs/$name
    [ -d "$venv" ] || "$python" -m venv "$venv"
    "$venv/bin/pip" install --quiet --editable . pytest "${packages[@]}"
    tests=("tests_harnesses/test_$name.py")
    # The adapter's own examples.
    for module in "src/sciverify/integrations/$name"*.py; do
        [ ! -f "$module" ] || tests+=("$module")
    done
    PATH=$venv/bin:$PATH pytest --quiet "${tests[@]}" || failed+=("$name")
done
[ ${#failed[@]} -eq 0 ] || { echo "failed: ${failed[*]}" >&2 && exit 1; }
