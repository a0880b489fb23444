#!/usr/bin/env bash
# The 2nd MLC-SLM challenge, task 1. See README.md, or run with --help.
recipe=$(dirname "$0")
exec "$recipe/../TEMPLATE/stages.sh" "$recipe" --config "$recipe/conf/s4.yaml" "$@"
