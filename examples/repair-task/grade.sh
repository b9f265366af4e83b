#!/bin/sh
# Measures what the unfixed build earns, then grades the repaired run against that floor.
set -eu
task=$(dirname "$0")
results=$(mktemp -d)
trap 'rm -r "$results"' EXIT

echo "The unfixed build sets the floor:"
sciverify floor --candidate "$task/unfixed" --reference "$task/reference" --rubrics "$task/rubrics" \
    --out "$results/floor.json"

echo "The repaired run earns:"
sciverify grade --candidate "$task/repaired" --reference "$task/reference" --rubrics "$task/rubrics" \
    --floor-file "$results/floor.json"
