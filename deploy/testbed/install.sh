#!/bin/sh
# Installs what the integration suites need. With the argument `release`, it adds what those of
# `make release-check` need. It changes nothing that is already there.
set -eu
cd "$(dirname "$0")/../.."

codex=0.177.3
claude=2.1.358
devcontainer=0.91.0
gitea=1.25.5
compose=5.5.1
node=24.16.0
gemini=0.72.0
copilot=1.0.102
opencode=1.19.5
qwen=0.24.4

as_root() {
	if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

missing=
need() { command -v "$1" >/dev/null || missing="$missing $2"; }
need /usr/sbin/sshd openssh-server
need ssh openssh-client
need rsync rsync
need git-crypt git-crypt
need git-lfs git-lfs
need gpg "gpg gpg-agent"
need setfacl acl
need zsh zsh
need fish fish
need dash dash
need tmux tmux
need chromium chromium
need make make
need gcc "gcc libc6-dev" # For the race detector.
need npm npm
need ip iproute2
need /usr/sbin/iptables iptables
need runc runc
need podman podman
need /usr/lib/podman/netavark netavark
need /usr/lib/podman/aardvark-dns aardvark-dns
need podman-compose podman-compose
if [ "${1:-}" = release ]; then
	need systemd-analyze systemd
	# Without its preloader, Wine fails to start about one process in a thousand.
	[ "$(uname -m)" != x86_64 ] || need /usr/lib/wine/wine64-preloader "wine64 wine64-preloader"
fi
# The busybox of the other package needs libraries, which an image made of it would lack.
dpkg -s busybox-static >/dev/null 2>&1 || missing="$missing busybox-static"
for package in python3-venv python3-pip python3-setuptools python3-wheel; do
	dpkg -s "$package" >/dev/null 2>&1 || missing="$missing $package"
done
if [ -n "$missing" ]; then
	as_root apt-get update -q
	# shellcheck disable=SC2086 # A list of words.
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $missing
fi
if [ "$(id -u)" -eq 0 ]; then
	mkdir -p /run/sshd # As root, sshd refuses to start without it.
fi

agents=.tools/agents
if [ "$(cat "$agents/versions" 2>/dev/null)" != "$codex $claude $devcontainer" ]; then
	mkdir -p "$agents"
	npm install --prefix "$agents" --ignore-scripts --no-audit --no-fund --save-exact \
		"@openai/codex@$codex" "@anthropic-ai/claude-code@$claude" "@devcontainers/cli@$devcontainer"
	# The one install script that is needed: it links the binary for this platform.
	(cd "$agents/node_modules/@anthropic-ai/claude-code" && node install.cjs)
	echo "$codex $claude $devcontainer" >"$agents/versions"
fi

# from_conda DIRECTORY PROGRAM VERSION [PACKAGE]
from_conda() {
	[ ! -x ".tools/$1/bin/$2" ] || return 0
	if ! command -v micromamba >/dev/null; then
		echo "$2 is missing: install micromamba, or put version $3 at $PWD/.tools/$1/bin/$2" >&2
		exit 1
	fi
	micromamba create -qy -p "$PWD/.tools/$1" --override-channels -c conda-forge "${4:-$2}=$3"
}
from_conda gitea gitea "$gitea"
from_conda compose docker-compose "$compose"

# The agents that speak ACP have a Node of their own, since Debian's is too old for some.
from_conda node node "$node" nodejs
acp=.tools/acp
packages="@google/gemini-cli@$gemini @github/copilot@$copilot"
[ "${1:-}" != release ] || packages="$packages opencode-ai@$opencode @qwen-code/qwen-code@$qwen"
case $(cat "$acp/versions" 2>/dev/null) in
"$packages" | "$packages "*) ;;
*)
	mkdir -p "$acp"
	(
		PATH=$PWD/.tools/node/bin:$PATH
		# shellcheck disable=SC2086 # A list of words.
		npm install --prefix "$acp" --ignore-scripts --no-audit --no-fund --save-exact $packages
		# OpenCode's script links the binary for this platform.
		[ ! -d "$acp/node_modules/opencode-ai" ] || (cd "$acp/node_modules/opencode-ai" && node postinstall.mjs)
	)
	echo "$packages" >"$acp/versions"
	;;
esac

# Only unpacked, since installing the package would start a server.
if [ ! -x .tools/prometheus/usr/bin/promtool ]; then
	mkdir -p .tools/prometheus
	(
		cd .tools/prometheus
		apt-get download -q prometheus || { as_root apt-get update -q && apt-get download -q prometheus; }
		dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool
		rm prometheus_*.deb
	)
fi
