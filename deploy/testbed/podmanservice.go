package testbed

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// serve has podman answer on a socket in the bed, as Docker's daemon does, and returns its address.
func (p *Podman) serve() string {
	b := p.bed
	b.t.Helper()
	socket := filepath.Join(p.dir, "socket")
	if !exists(socket) {
		p.host.Start(fmt.Sprintf("exec podman system service --time 0 unix://%q", socket))
		b.UntilExists(socket)
	}
	return "unix://" + socket
}

// WithCompose gives the CLI the real Docker Compose, and returns a line for a terminal's settings that does the same there.
func (p *Podman) WithCompose() (setting string) {
	b := p.bed
	b.t.Helper()
	compose := b.installed(Repository(".tools/compose/bin/docker-compose"))
	// Podman has no BuildKit.
	script := b.Write(p.dir+"/bin/docker-compose", fmt.Sprintf("#!/bin/sh\nDOCKER_HOST=%q DOCKER_BUILDKIT=0 exec %q \"$@\"\n", p.serve(), compose))
	path := filepath.Dir(script) + ":" + os.Getenv("PATH")
	b.Env = append(b.Env, "PATH="+path)
	return fmt.Sprintf("    env: {PATH: %q}\n", path)
}

// SettingsForUser is Settings for the account of SSHDFor. Like a member of Docker's group, it can
// use an engine that runs as root, and has no right to the files that a container's root writes.
func (p *Podman) SettingsForUser() string {
	b := p.bed
	b.t.Helper()
	address := p.serve()
	// The repository may be in a directory that is closed to the account.
	b.Shell("user-tools", fmt.Sprintf("cp -RL %q cli", Repository(".tools/agents/node_modules/@devcontainers/cli")))
	engine := b.Write("user-tools/podman", fmt.Sprintf("#!/bin/sh\nexec %q --remote --url %q \"$@\"\n", b.installed("podman"), address))
	cli := b.Write("user-tools/devcontainer", fmt.Sprintf("#!/bin/sh\nTMPDIR=$HOME exec %q %q \"$@\"\n", b.installed("node"), b.Path("user-tools/cli/devcontainer.js")))
	b.Shell(".", fmt.Sprintf("chmod -R a+rX user-tools; chmod a+x %q; chown %d %[1]q/socket", p.dir, UserID))
	return fmt.Sprintf("    container_engine: %s\n    devcontainer: %s\n", engine, cli)
}

// Holdings lists, in order, the engine's containers, those that are running, and its images, volumes and networks.
func (p *Podman) Holdings() string {
	p.bed.t.Helper()
	return strings.Join(strings.Fields(p.host.Shell(`{
	podman ps --all --format '{{.Names}}={{.ID}}'
	podman ps --format '{{.Names}}=running'
	podman images --format '{{.Repository}}={{.ID}}'
	podman volume ls --quiet
	podman network ls --quiet
} | sort`)), "\n")
}
