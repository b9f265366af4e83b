#!/bin/bash
set -eu
cp -R "$(dirname "$0")/repaired/." "${LOGS_DIR:-/logs}/artifacts"
