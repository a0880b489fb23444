#!/usr/bin/env bash
# Meetings with overlapped speech. See README.md, or run with --help.
recipe=$(dirname "$0")
exec "$recipe/../TEMPLATE/stages.sh" "$recipe" --config "$recipe/conf/dixtral.yaml" "$@"
