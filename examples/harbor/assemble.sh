#!/bin/sh
# Writes a complete Harbor task to a new folder.
set -eu
task=${1:?usage: assemble.sh NEW_FOLDER}
here=$(dirname "$0")
data=$here/../repair-task

mkdir "$task"
cp -R "$here/task/." "$task"
cp -R "$data/reference" "$data/rubrics" "$data/unfixed" "$task/tests"
cp -R "$data/unfixed" "$task/environment"
cp -R "$data/repaired" "$task/solution"
python3 -m pip wheel --quiet --no-deps --wheel-dir "$task/tests/wheels" "$here/../.."
