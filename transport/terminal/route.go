package terminal

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"os/user"
	"slices"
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
	// forwarded is the socket of the agent that the terminal may use, if any.
	forwarded string

	// options is what `ssh -G` printed. flags are the terminal's own settings for ssh, apart from its jump hosts.
	options settings
	flags   []string
}

// settings are the values of ssh's options, by their names in lower case.
type settings map[string][]string

// understood has the options that the built-in client follows, and common ones that cannot make a host reachable. It need not
// be complete: any other only costs a host that is down one more attempt.
var understood = strings.Fields(`host hostname user port hostkeyalias identityfile certificatefile identitiesonly identityagent forwardagent
	userknownhostsfile globalknownhostsfile proxyjump proxycommand sendenv hashknownhosts gssapiauthentication stricthostkeychecking
	updatehostkeys serveraliveinterval serveralivecountmax addkeystoagent compression loglevel batchmode connecttimeout`)

// hasUnknownSettings reports whether ssh_config changes any option that is not understood.
func (r route) hasUnknownSettings(ctx context.Context) bool {
	output, err := exec.CommandContext(ctx, "ssh", "-G", "-F", os.DevNull, "--", r.alias).Output()
	defaults := parseSettings(output)
	for name, values := range r.options {
		if !slices.Contains(understood, name) && !slices.Equal(values, defaults[name]) {
			return err == nil
		}
	}
	return false
}

func parseSettings(output []byte) settings {
	options := settings{}
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		if value != "none" || name == "identityagent" {
			options[name] = append(options[name], value)
		}
	}
	return options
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
	return newRoute(target, address, parseSettings(output), shared), nil
}

// withoutOpenSSH stands in for `ssh -G` on a controller that has no ssh, and so no ssh_config.
const withoutOpenSSH = `identityfile ~/.ssh/id_ed25519
identityfile ~/.ssh/id_ecdsa
identityfile ~/.ssh/id_rsa
userknownhostsfile ~/.ssh/known_hosts
`

func newRoute(target Target, address config.Address, options settings, shared []string) route {
	option := func(name string) string { return strings.Join(options[name], " ") }
	r := route{
		alias: address.Host, host: cmp.Or(option("hostname"), address.Host),
		user: cmp.Or(option("user"), address.User, localUser()), port: cmp.Or(option("port"), address.Port, "22"),
		keyAlias: option("hostkeyalias"), identitiesOnly: option("identitiesonly") == "yes", relays: target.Relays, options: options,
	}
	r.agent = r.agentSocket(option("identityagent"))
	switch forward := option("forwardagent"); forward {
	case "", "no":
	case "yes":
		r.forwarded = r.agent
	default:
		r.forwarded = r.agentSocket(forward)
	}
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
	r.flags = slices.Clone(shared)
	for flag, value := range map[string]string{"-l": address.User, "-p": address.Port} {
		if value != "" {
			r.flags = append(r.flags, flag, value)
		}
	}
	if jump := cmp.Or(option("proxyjump"), target.Jump); jump != "" {
		r.proxy, r.relay = r.through(strings.Split(jump, ","), shared), relay{target.SSHConfig, jump, true}
	} else if command := option("proxycommand"); command != "" {
		r.proxy, r.relay = []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", r.expand(command)}, relay{target.SSHConfig, command, false}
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
