# shellcheck shell=bash
# Where jobs run: local, or slurm with the settings in conf/slurm.yaml.
export backend=local
