#!/bin/sh
# Usage: build.sh OUT OS-ARCH...
# Writes to OUT an archive for each platform that agentsctl runs on, a Debian package for each of
# Linux, and SHA256SUMS. Every one holds the runners of all the platforms. Needs GNU tar and dpkg-deb.
set -eu
umask 022
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/../.."

# The tag v1.2.3 gives 1.2.3, and four commits later 1.2.3+4.gabcdef0.
described() {
	git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null ||
		echo "v0.0.0-$(git rev-list --count HEAD)-g$(git describe --always --exclude '*' --dirty)"
}
version=${VERSION:-$(described | sed -E 's/-([0-9]+)-g/+\1.g/; s/-dirty$/+dirty/')}
version=${version#v}
if ! echo "$version" | grep -Eqx '[0-9][0-9A-Za-z.+-]*[0-9A-Za-z]'; then
	echo "\"$version\" cannot be a release's version; set VERSION to one such as 1.2.3 or 1.3.0-rc.1" >&2
	exit 2
fi
# With the commit's time on every file, one commit always gives the same bytes.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
mkdir "$work/out" "$work/runners"

# compile PLATFORM PROGRAM FILE
compile() {
	echo "compiling $2 for $1"
	CGO_ENABLED=0 GOOS=${1%-*} GOARCH=${1#*-} go build -ldflags "-s -X agentsctl/transport/cli.release=v$version" -o "$3" "./cmd/$2"
}

# archive PLATFORM lays its files out as in a checkout after `make build runners`.
archive() {
	name=agentsctl-$version-$1
	mkdir -p "$work/$name/bin" "$work/$name/deploy"
	cp "$work/$1/agentsctl" "$work"/runners/* "$work/$name/bin"
	cp -R README.md docs "$work/$name"
	cp -R deploy/agentsctl.service deploy/alerts.yaml deploy/Containerfile deploy/compose.yaml deploy/examples "$work/$name/deploy"
	rm -r "$work/$name/deploy/examples/demo" # It is built from the source.
	(cd "$work/$name" && sha256sum bin/* >SHA256SUMS)
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mode=go=u-w --mtime="@$SOURCE_DATE_EPOCH" -czf "$work/out/$name.tar.gz" "$name"
}

# package ARCH keeps the runners off $PATH: agentsctl follows its link to find them.
package() {
	root=$work/debian-$1
	install -Dt "$root/usr/lib/agentsctl" "$work/linux-$1/agentsctl" "$work"/runners/*
	mkdir -p "$root/usr/bin" "$root/usr/lib/systemd/system" "$root/usr/share/doc/agentsctl"
	ln -s ../lib/agentsctl/agentsctl "$root/usr/bin/agentsctl"
	sed 's|/usr/local/bin/|/usr/bin/|' deploy/agentsctl.service >"$root/usr/lib/systemd/system/agentsctl.service"
	cp -R README.md docs deploy/alerts.yaml "$root/usr/share/doc/agentsctl"
	"$host/agentsctl" completion bash | install -Dm 644 /dev/stdin "$root/usr/share/bash-completion/completions/agentsctl"
	"$host/agentsctl" completion zsh | install -Dm 644 /dev/stdin "$root/usr/share/zsh/vendor-completions/_agentsctl"
	"$host/agentsctl" completion fish | install -Dm 644 /dev/stdin "$root/usr/share/fish/vendor_completions.d/agentsctl.fish"
	chmod -R go=u-w "$root"

	size=$(du -sk --apparent-size "$root" | cut -f 1)
	install -Dt "$root/DEBIAN" deploy/dist/debian/postinst deploy/dist/debian/prerm deploy/dist/debian/postrm
	# To Debian, 1.3.0~rc.1 comes before 1.3.0.
	sed "s/@VERSION@/$(echo "$version" | tr - '~')/; s/@ARCH@/$1/; s/@SIZE@/$size/" deploy/dist/debian/control >"$root/DEBIAN/control"
	(cd "$root" && find usr -type f | LC_ALL=C sort | xargs md5sum >DEBIAN/md5sums)
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/out/agentsctl_${version}_$1.deb" >/dev/null
}

for platform; do
	case $platform in
	windows-*) compile "$platform" agents-runner "$work/runners/agents-runner-$platform.exe" ;; # Windows is only a terminal.
	*)
		compile "$platform" agents-runner "$work/runners/agents-runner-$platform"
		compile "$platform" agentsctl "$work/$platform/agentsctl"
		;;
	esac
done
this=$(go env GOHOSTOS)-$(go env GOHOSTARCH)
host=$work/$this
[ -d "$host" ] || compile "$this" agentsctl "$host/agentsctl" # It prints the completion scripts.

for platform; do
	case $platform in
	linux-*)
		archive "$platform"
		package "${platform#*-}"
		;;
	darwin-*) archive "$platform" ;;
	esac
done
cd "$work/out"
sha256sum agentsctl* >SHA256SUMS
cp ./* "$out"
echo "wrote to $out:" *
