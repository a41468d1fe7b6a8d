# Completion of sonde for bash. Commands and options come from --help, so they are never out of date.
# shellcheck shell=bash

# _sonde_offer WORD CHOICE...   those of the choices that start with the word
_sonde_offer() {
  local choice
  for choice in "${@:2}"; do
    [[ $choice == "$1"* ]] && COMPREPLY+=("$choice")
  done
}

# _sonde_offer_events PROGRAM WORD   completes the last event of a list
_sonde_offer_events() {
  local events done=${2%"${2##*,}"}
  read -ra events < <("$1" list --raw-dump 2>/dev/null)
  _sonde_offer "$2" "${events[@]/#/$done}"
  __ltrim_colon_completions "$2"
}

_sonde() {
  local cur prev words cword split choices help value at=1
  _init_completion -s -n : || return

  local program=${words[0]/#\~/$HOME} command=()
  [[ ${words[1]} == --buildid-dir ]] && at=3
  if ((cword > at)) && [[ ${words[at]} != help ]]; then
    command=("${words[at++]}")
    [[ ${command[0]} == mem ]] && ((cword > at)) && command+=("${words[at++]}")
  fi
  help=$("$program" "${command[@]}" --help 2>/dev/null)

  # _sonde_value_of OPTION   sets `value` to what the option takes, such as FILE
  _sonde_value_of() {
    local pattern=$'\n'" +(-., )?$1(, --[a-z-]+)? ([A-Z]+)"
    [[ $1 =~ ^-[-a-zA-Z]+$ && $help =~ $pattern ]] && value=${BASH_REMATCH[3]}
  }

  # What follows the options of these is another command's line; for view, only after --.
  if [[ ${command[*]} =~ ^(record|stat|top|mem\ record)$ ||
    (${command[*]} == view && "${words[*]:0:cword} " == *" -- "*) ]]; then
    for (( ; at < cword; at++)); do
      [[ ${words[at]} == -- ]] && ((++at)) && break
      [[ ${words[at]} == -* || ${command[0]} == view ]] || break
      _sonde_value_of "${words[at]}" && ((at++))
    done
    if ((at < cword)) || [[ $at == "$cword" && $cur != -* && $split != true ]]; then
      local offset=0 line=${words[*]:0:at}
      while ((${#line} && offset < COMP_CWORD)); do
        line=${line#*"${COMP_WORDS[offset++]}"}
      done
      _command_offset "$offset"
      return
    fi
  fi

  if _sonde_value_of "$prev" || [[ $prev == --buildid-dir ]]; then
    case $prev:$value in
    *:FILE) _filedir ;;
    *:FOLDER | --buildid-dir:) _filedir -d ;;
    -e:LIST | --event:LIST) _sonde_offer_events "$program" "$cur" ;;
    -p:LIST | --pid:LIST) _pids ;;
    esac
  elif [[ $cur == -* ]]; then
    mapfile -t choices < <(sed -nE 's/^ +(-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help")
    _sonde_offer "$cur" "${choices[@]}" --help
  elif [[ ${command[*]:-mem} == mem ]]; then
    mapfile -t choices < <(sed -nE 's/^  ([a-z][a-z-]*)  .*/\1/p' <<<"$help")
    _sonde_offer "$cur" "${choices[@]}"
  else
    _filedir
  fi
}

complete -F _sonde sonde
