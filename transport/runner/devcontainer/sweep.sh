# Finds and stops one run's processes in a container. It needs only a POSIX shell,
# /proc, grep and sleep.
#
# A process is written PID:BIRTH, so that a reused pid is a stranger. A list has a
# space before and after each item.
#
# A run's processes bear its mark twice: as a variable, and as their limit on file locks.
# Linux does not enforce that limit, and a process that clears its environment keeps it.

has() { case $1 in *" $2 "*) ;; *) return 1 ;; esac; }

# list_processes sets table to a PID:BIRTH,PARENT,SESSION for each living process
# but this shell, and living to their pids.
list_processes() {
	table=' ' living=' '
	for dir in /proc/[0-9]*; do
		stat=
		while IFS= read -r line; do stat=$stat$line; done <"$dir/stat"
		# The fields follow a name that may hold anything.
		# shellcheck disable=SC2086
		set -- ${stat##*) }
		pid=${dir#/proc/}
		[ $# -ge 20 ] || continue
		[ "$1" != Z ] || [ "${18}" -gt 1 ] || continue
		if [ "$pid" = $$ ]; then
			own_session=$4
		else
			table="$table$pid:${20},$2,$4 " living="$living$pid "
		fi
	done
}

# split_row sets id, pid, parent and session from a row of the table.
split_row() {
	id=${1%%,*} pid=${1%%:*} session=${1##*,} parent=${1#*,}
	parent=${parent%,*}
}

# find_members sets members to those that bear the mark or were members before,
# with their sessions and descendants, and pids to their pids.
find_members() {
	# With -F, busybox would look no further than the first variable.
	# shellcheck disable=SC2046
	marked=" $(echo $(grep -l -e "$mark" -e "^Max file locks  *${mark#*=} " /proc/[0-9]*/environ /proc/[0-9]*/limits)) "
	list_processes
	before=$members members=' ' pids=' ' sessions=' ' grew=yes
	if has "$marked" /proc/$$/environ && [ "$own_session" = $$ ]; then sessions=" $$ "; fi
	while [ "$grew" ]; do
		grew=
		for row in $table; do
			split_row "$row"
			if has "$pids" "$pid" || [ "$pid" = 1 ]; then continue; fi
			has "$marked" "/proc/$pid/environ" || has "$marked" "/proc/$pid/limits" || has "$before" "$id" ||
				has "$pids" "$parent" || has "$sessions" "$session" || continue
			members="$members$id " pids="$pids$pid " grew=yes
			# A session that a stranger leads, or that began outside the container, is not the run's.
			if [ "$session" -gt 1 ] && { has "$pids" "$session" || ! has "$living$$ " "$session"; }; then
				sessions="$sessions$session "
			fi
		done
	done
}

# ask_to_end sends TERM to each member once. A newcomer whose parent is a member is
# that parent's clean-up, and is left to finish.
ask_to_end() {
	newcomers=
	for row in $table; do
		split_row "$row"
		if has "$members" "$id" && ! has "$told" "$id" && { [ "$told" = ' ' ] || ! has "$pids" "$parent"; }; then
			newcomers="$newcomers $id"
		fi
	done
	for id in $newcomers; do kill -s CONT "${id%:*}"; done
	for id in $newcomers; do
		kill -s TERM "${id%:*}"
		told="$told$id "
	done
}

may_signal_all() {
	for pid in $pids; do
		kill -s 0 "$pid" || [ ! -e "/proc/$pid" ] || return 1
	done
}

# read_clock sets now, in hundredths of a second.
read_clock() {
	read -r now _ </proc/uptime
	now=$((${now%.*} * 100 + 1${now#*.} - 100))
}

# sweep MARK GRACE [MEMBER...] returns when no member is left, with GRACE hundredths of
# a second between TERM and KILL. It fails at once if a member is another user's.
# With kill_only set, TERM is left to somebody else.
sweep() {
	mark=$1 grace=$2 kill_at=
	shift 2
	members=" $* " told=' ' pause=0.01
	while :; do
		find_members
		# A process that forks and exits can slip through one listing.
		[ "$pids" != ' ' ] || find_members
		[ "$pids" != ' ' ] || return 0
		may_signal_all || return 1
		[ "$kill_only" ] || ask_to_end
		read_clock
		# The grace begins with the first TERM, since a listing can take long.
		kill_at=${kill_at:-$((now + grace))}
		# shellcheck disable=SC2086
		[ "$now" -lt "$kill_at" ] || kill -s KILL $pids
		sleep $pause || sleep 1
		pause=0.1
	done
} 2>/dev/null

# require_grep keeps a sweep that can see nothing from passing for one that found nothing.
require_grep() {
	printf 'a\000b\000' | grep -q b && return
	echo "$0: the container needs a grep that reads binary files, to find a run's processes; install one there" >&2
	exit 126
}

# sweep_or_list is sweep, but prints the members if it may not stop them.
sweep_or_list() {
	require_grep
	kill_only=
	sweep "$@" || echo "$members"
}

