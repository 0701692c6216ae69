package terminal

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"os/user"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/disk"
)

// route is how `ssh` would reach a terminal.
type route struct {
	alias, user, host, port string
	keyAlias                string
	// proxy is the command line of a relay, if there is one.
	proxy  []string
	relay  relay
	relays *Relays

	identities, certificates []string
	identitiesOnly           bool
	agent                    string
	knownHosts               []string
}

// resolve asks `ssh -G`, since only OpenSSH knows all that its configuration can say.
func resolve(ctx context.Context, target Target) (route, error) {
	address, err := config.ParseAddress(target.SSH)
	if err != nil {
		return route{}, err
	}
	var shared []string
	if target.SSHConfig != "" {
		shared = append(shared, "-F", disk.ExpandHome(target.SSHConfig))
	}
	args := append([]string{"-G"}, shared...)
	for flag, value := range map[string]string{"-l": address.User, "-p": address.Port, "-J": target.Jump} {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	output, err := exec.CommandContext(ctx, "ssh", append(args, "--", address.Host)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		return route{}, fault.New(fault.Refused, "`ssh -G %s` failed: %s", address.Host, strings.TrimSpace(string(exit.Stderr)))
	}
	if errors.Is(err, exec.ErrNotFound) {
		output, err = []byte(withoutOpenSSH), nil
	}
	if err != nil {
		return route{}, err
	}

	options := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		if value != "none" || name == "identityagent" {
			options[name] = append(options[name], value)
		}
	}
	return newRoute(target, address, options, shared), nil
}

// withoutOpenSSH stands in for `ssh -G` on a controller that has no ssh, and so no ssh_config.
const withoutOpenSSH = `identityfile ~/.ssh/id_ed25519
identityfile ~/.ssh/id_ecdsa
identityfile ~/.ssh/id_rsa
userknownhostsfile ~/.ssh/known_hosts
`

func newRoute(target Target, address config.Address, options map[string][]string, shared []string) route {
	option := func(name string) string { return strings.Join(options[name], " ") }
	r := route{
		alias: address.Host, host: cmp.Or(option("hostname"), address.Host),
		user: cmp.Or(option("user"), address.User, localUser()), port: cmp.Or(option("port"), address.Port, "22"),
		keyAlias: option("hostkeyalias"), identitiesOnly: option("identitiesonly") == "yes", relays: target.Relays,
	}
	r.agent = r.agentSocket(option("identityagent"))
	r.identities, r.certificates = r.paths(options["identityfile"]), r.paths(options["certificatefile"])
	r.knownHosts = r.paths(splitPaths(option("userknownhostsfile") + " " + option("globalknownhostsfile")))

	// The terminal's own settings hold for the last jump host too.
	if target.IdentityFile != "" {
		r.identities, r.identitiesOnly = []string{disk.ExpandHome(target.IdentityFile)}, true
		shared = append(shared, "-i", r.identities[0])
	}
	if target.KnownHosts != "" {
		r.knownHosts = []string{disk.ExpandHome(target.KnownHosts)}
		shared = append(shared, "-o", `UserKnownHostsFile="`+r.knownHosts[0]+`"`)
	}
	if jump := cmp.Or(option("proxyjump"), target.Jump); jump != "" {
		r.proxy, r.relay = r.through(strings.Split(jump, ","), shared), relay{target.SSHConfig, jump, true}
	} else if command := option("proxycommand"); command != "" {
		r.proxy, r.relay = []string{"/bin/sh", "-c", r.expand(command)}, relay{target.SSHConfig, command, false}
	}
	return r
}

// through returns the `ssh -W` command that relays through the jump hosts, as OpenSSH itself does for ProxyJump.
func (r route) through(hops, flags []string) []string {
	argv := append([]string{"ssh", "-o", "BatchMode=yes", "-o", "LogLevel=VERBOSE", "-W", net.JoinHostPort(r.host, r.port)}, flags...)
	last := len(hops) - 1
	if last > 0 {
		argv = append(argv, "-J", strings.Join(hops[:last], ","))
	}
	return append(argv, "--", "ssh://"+strings.TrimPrefix(hops[last], "ssh://"))
}

// keyAddress is the name under which known_hosts lists the terminal.
func (r route) keyAddress() string {
	if r.keyAlias != "" {
		return net.JoinHostPort(r.keyAlias, "22")
	}
	return net.JoinHostPort(r.host, r.port)
}

func (r route) agentSocket(setting string) string {
	switch setting {
	case "none":
		return ""
	case "", "SSH_AUTH_SOCK":
		return os.Getenv("SSH_AUTH_SOCK")
	}
	return disk.ExpandHome(os.ExpandEnv(r.expand(setting)))
}

func (r route) expand(text string) string {
	return strings.NewReplacer("%%", "%", "%h", r.host, "%p", r.port, "%r", r.user, "%n", r.alias,
		"%k", cmp.Or(r.keyAlias, r.alias), "%u", localUser(), "%d", disk.ExpandHome("~/")).Replace(text)
}

func (r route) paths(settings []string) []string {
	var paths []string
	for _, setting := range settings {
		paths = append(paths, disk.ExpandHome(r.expand(setting)))
	}
	return paths
}

// splitPaths undoes the way that `ssh -G` joins paths, unquoted, with spaces.
func splitPaths(list string) []string {
	var paths []string
	for _, word := range strings.Fields(list) {
		if len(paths) == 0 || word[0] == '/' || word[0] == '~' {
			paths = append(paths, word)
		} else {
			paths[len(paths)-1] += " " + word
		}
	}
	return paths
}

func localUser() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return os.Getenv("USER")
}
