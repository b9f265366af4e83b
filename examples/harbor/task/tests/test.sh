#!/bin/bash
# A bad candidate gets a low reward. Only a broken task leaves no reward file, which Harbor reports as an error.
set -eu
tests=$(dirname "$0")
logs=${LOGS_DIR:-/logs}

# The candidate is the mount itself: a folder below it could be replaced by a link to the reference.
exec sciverify grade --candidate "$logs/artifacts" --reference "$tests/reference" --rubrics "$tests/rubrics" \
    --floor-file "$tests/floor.json" --out "$logs/verifier/reward.json" --report "$logs/verifier/report.json"
