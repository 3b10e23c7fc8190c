# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2207
# Completion for latrctl. Commands and options come from its own help.

_latrctl_commands() {
	"$1" --help 2>/dev/null | sed -n 's/^  \([a-z][a-z]*\).*/\1/p'
}

_latrctl_options() {
	"$1" help ${2:+"$2"} 2>/dev/null |
		sed -n -e '1s/^Usage:/ /p' -e 's/^\(  -[^ ]*\( [^ ][^ ]*\)*\).*/\1/p' |
		grep -o -e '--[a-z][a-z-]*' | sort -u
}

# The last of a list that commas divide.
_latrctl_features() {
	local names=(/sys/kernel/latr/features/*)

	[[ -e ${names[0]} ]] || names=()
	COMPREPLY=($(compgen -P "${1%"${1##*,}"}" -W "default ${names[*]##*/}" -- "${1##*,}"))
}

_latrctl_cgroups() {
	local root=/sys/fs/cgroup

	[[ $1 == "$root"* ]] && root=
	mapfile -t COMPREPLY < <(compgen -d -- "$root/${1#/}")
	COMPREPLY=("${COMPREPLY[@]#"$root"}")
	compopt -o filenames 2>/dev/null
}

_latrctl() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' i

	COMPREPLY=()
	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			if declare -F _command_offset >/dev/null; then
				_command_offset $((i + 1))
			else
				COMPREPLY=($(compgen -c -- "$word"))
			fi
			return
		fi
		[[ $command || ${COMP_WORDS[i]} != [a-z]* ]] || command=${COMP_WORDS[i]}
	done

	# Bash splits --option=value into three words.
	[[ $word != = ]] || word=
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	if [[ $command == verify && $previous == --only ]]; then
		COMPREPLY=($(compgen -W "$("$1" verify --list --only '*')" -- "$word"))
		return
	fi
	case $previous in
	--features) _latrctl_features "$word" ;;
	--cgroup | --exclude-cgroup) _latrctl_cgroups "$word" ;;
	--pid | --exclude-pid) COMPREPLY=($(cd /proc && compgen -W "$(echo [0-9]*)" -- "$word")) ;;
	--better) COMPREPLY=($(compgen -W "higher lower" -- "$word")) ;;
	--policy) COMPREPLY=($(compgen -W "auto always" -- "$word")) ;;
	--unit) COMPREPLY=($(compgen -W "ns us ms s" -- "$word")) ;;
	--html | --folded | --output | --recycle | --directory | --kernel | --module) compopt -o default 2>/dev/null ;;
	*)
		if [[ $word == -* ]]; then
			COMPREPLY=($(compgen -W "${command:+--help} $(_latrctl_options "$1" "$command")" -- "$word"))
		elif [[ -z $command || $previous == help ]]; then
			COMPREPLY=($(compgen -W "help $(_latrctl_commands "$1")" -- "$word"))
		elif [[ $command == apply ]]; then
			compopt -o default 2>/dev/null
		fi
		;;
	esac
}

complete -F _latrctl latrctl
