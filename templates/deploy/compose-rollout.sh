#!/bin/sh
# Brings what was merged to this host. Run it from CI, or from a timer.
set -eu
cd "$(dirname "$0")"
git pull --ff-only
docker compose up --build --detach --wait
