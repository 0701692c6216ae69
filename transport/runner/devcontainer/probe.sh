# Prints the environment that the user's shell sets up, between two fences, since
# start-up files print things too.
#
# Arguments: the shell's options, and the fence.

if [ -z "$(printenv SHELL)" ]; then # Bash makes up a SHELL that it does not export.
	uid=$(id -u)
	entry=$(getent passwd "$uid" || grep "^[^:]*:[^:]*:$uid:" /etc/passwd)
	SHELL=${entry##*:}
fi 2>/dev/null
exec "${SHELL:-/bin/sh}" "$1" "printf $2; cat /proc/self/environ; printf $2"
