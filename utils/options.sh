# shellcheck shell=bash
# Kaldi's spelling of options. Only listed names are options, and values stay text.

die() {
  echo "${0##*/}: $1" >&2
  exit "${2:-2}"
}

# parse_options "NAME..." ARGUMENT...
# Sets the variable of each --name VALUE or --name=VALUE, and appends if that is an array.
parse_options() {
  local known=" $1 " option name value
  shift
  while (($#)); do
    option=${1%%=*}
    name=${option#--}
    name=${name//-/_}
    [[ $option == --* && $name =~ ^[a-z_]+$ && $known == *" $name "* ]] ||
      die "unknown option $option; see --help"
    if [[ $1 == *=* ]]; then
      value=${1#*=}
    elif (($# > 1)) && [[ $2 != --* ]]; then
      value=$2
      shift
    else
      die "$option needs a value"
    fi
    shift
    if [[ $(declare -p "$name") == "declare -a"* ]]; then
      # Bash 3, which macOS has, can neither append to an array by name nor print into one.
      eval "$name+=(\"\$option\" \"\$value\")"
    else
      printf -v "$name" %s "$value"
    fi
  done
}

# require_number NAME LOWEST HIGHEST
require_number() {
  if ! [[ ${!1} =~ ^(0|[1-9][0-9]{0,8})$ ]] || ((${!1} < $2 || ${!1} > $3)); then
    die "--${1//_/-} takes a whole number from $2 to $3, not '${!1}'"
  fi
}
