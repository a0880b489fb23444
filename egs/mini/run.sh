#!/usr/bin/env bash
# The whole recipe on a few minutes of synthetic speech. It needs no corpus, account or GPU.
recipe=$(dirname "$0")
exec "$recipe/../TEMPLATE/stages.sh" "$recipe" --config "$recipe/conf/mini.yaml" \
  --corpus "$recipe/corpus" --test-sets "dev eval" "$@"
