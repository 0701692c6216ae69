# Runs a command, stops what it leaves behind, and exits as it did. It follows sweep.sh.
#
# Arguments: MARK GRACE [CARRIER...] -- PROGRAM [ARGUMENT...]
# A carrier is a variable that holds NAME=value to set, or NAME to unset.

become_command() {
	shift 2
	unset AGENTS_CARRY_SCRIPT
	while [ "$1" != -- ]; do
		eval "agents_change=\$$1"
		unset "$1"
		# `command` keeps a name that this shell holds read-only from being fatal.
		case $agents_change in
		*=*) command export "$agents_change" ;;
		*) command unset "$agents_change" ;;
		esac 2>/dev/null
		shift
	done
	agents_program=$2
	shift 2
	case $agents_program in \~ | \~/*) agents_program=$HOME${agents_program#\~} ;; esac
	if [ ! -e "$agents_program" ] && ! command -v -- "$agents_program" >/dev/null; then
		printf '%s\n' "cannot run $agents_program: not found in the container; install it there, or give its full path" >&2
		exit 127
	fi
	exec "$agents_program" "$@"
}

require_grep
# This shell must outlast the command, whose `kill 0` reaches it too. CONT is how a sweep
# from outside begins, and many programs take a second TERM as an order to drop everything.
trap : HUP INT QUIT TERM USR1 USR2
agents_swept=
trap 'agents_swept=yes' CONT
# Its remarks, such as "Killed", are not the command's output.
exec 3>&2 2>/dev/null
# The limit on file locks is -x, but for dash and older versions of busybox.
ulimit -S -x "${1#*=}" || ulimit -S -w "${1#*=}"

(
	exec 2>&3 3>&-
	become_command "$@"
)
status=$?

kill_only=$agents_swept
if ! sweep "$1" "$2"; then
	# Only a sweep from outside can act as root, and it finds them through this shell.
	echo "$0: the command left processes of another user running; the run lasts until they end" >&3
	until sweep "$1" "$2"; do sleep 1; done
fi
exit $status
