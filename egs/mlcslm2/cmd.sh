# shellcheck shell=bash
# What is put in front of a stage's command. Empty runs it here.
export train_cmd='' decode_cmd=''
