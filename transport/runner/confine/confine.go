// Package confine holds a run to its permissions, with no privilege and nothing installed.
//
// The runner calls Plan, which decides what the run can reach. The shim calls Start, which goes through a helper process. The helper
// gives up all other access and then becomes the run's command, so the shim itself stays outside.
//
// Two mechanisms enforce the same Paths. In a user namespace, mounts make everything else read-only and cover what is hidden. Landlock
// needs no namespace, but it checks fewer kinds of access. Both are used where the host has both.
package confine

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"agentsctl/domain/agent"
	"agentsctl/domain/run"
	"agentsctl/transport/runner/disk"
)

// HelperArg is the only argument with which Start runs the current program. That program must then call Main.
const HelperArg = "runner-confine"

// Run describes a run that is to be confined. Its paths are absolute.
type Run struct {
	Command run.Command
	Env     []string
	// Workspace is where it works. InPlace says that this is a person's own directory, and not a sandbox.
	Workspace string
	InPlace   bool
	// Source is what the workspace is a copy of, if that is on this machine.
	Source string
	// Installs lists directories outside the workspace that hold its packages. The run can do there what it can in the workspace.
	Installs []string
	// Root is the terminal's root. The run sees only these parts of it, besides its Workspace.
	Root string
	// ScratchDir does not exist yet, and lasts as long as the run. Cache is shared by all confined runs. Threads lasts as long as the run's owner.
	ScratchDir, Cache, Threads string
	// Readable lists further paths, which need not exist yet.
	Readable []string
	// Hidden lists the controller's files, in case the controller is on this machine. These may start with ~/.
	Hidden []string
}

// Confinement is all that a shim needs to start a confined run. It holds no secret.
type Confinement struct {
	Level Level
	Paths Paths
	// TmpDir, if it is set, is where in the run's own /tmp its temporary directory appears.
	TmpDir string
	// Mentions then has the texts that name a part of the host's /tmp, which the run may need.
	Mentions []string
	// Scratch is made by Start, with the contents below, and removed by Close. Each of those is keyed by its path in Scratch.
	Scratch string
	Dirs    []string
	// Files holds contents. Links, Copies and Logins hold the paths of the originals.
	Files, Links, Copies, Logins map[string]string
	// Foreground has Start put the program in the foreground of the caller's stdin, which is a TTY.
	Foreground bool

	logins *loginSync
}

// planner gathers a Confinement, and the environment that goes with it.
type planner struct {
	Run
	Confinement
	resolver
	env environment
	// home is HOME, as the run has it.
	home string
	// wanted has the paths to open to the run. They are resolved together, once all are known.
	wanted []grant
}

const tmpDir = "tmp"

// MissingError says that a run is allowed to write a path which it could not make.
type MissingError struct{ Path string }

func (e *MissingError) Error() string {
	return fmt.Sprintf("`allow.write` names %s, which does not exist on the terminal; make it there, or name the directory that is to hold it", e.Path)
}

// Plan returns a run's confinement and its environment. It makes the directories that outlast the run.
func Plan(r Run, level Level) (*Confinement, []string, error) {
	p := &planner{Run: r, resolver: resolver{}, env: environmentOf(r.Env)}
	p.Confinement = Confinement{
		Level: level, Paths: Paths{"/": Read}, Scratch: p.resolve(r.ScratchDir),
		Files: map[string]string{}, Links: map[string]string{}, Copies: map[string]string{}, Logins: map[string]string{},
	}
	p.home = p.env["HOME"]
	if !filepath.IsAbs(p.home) {
		p.home = disk.ExpandHome("~/")
	}
	p.hide(r.Root)
	p.hideCredentials()
	p.hideCLIs()
	p.scrubGitConfig()
	p.scrubNPMConfig()
	p.openSystem()
	p.openTemporary()
	p.openWorkspace()
	if err := errors.Join(p.openCaches(), p.replaceHomes(agent.For(r.Command.Kind).Confinement.Homes)); err != nil {
		return nil, nil, fmt.Errorf("preparing its confinement: %w", err)
	}
	for _, path := range r.Command.Allow.Write {
		if !exists(p.expand(path)) {
			return nil, nil, &MissingError{path}
		}
	}
	p.open(Read, r.Readable...)
	p.open(Read, r.Command.Allow.Read...)
	p.open(Write, r.Command.Allow.Write...)
	p.grant()
	return &p.Confinement, Environ(p.env.list(), r.Command), nil
}

// expand makes a path that starts with ~/ absolute.
func (p *planner) expand(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(p.home, rest)
	}
	return path
}

// hide takes a path that a variable gave only if it is absolute, and never takes HOME or a directory that holds it.
func (p *planner) hide(paths ...string) {
	home := p.resolve(p.home)
	for _, path := range paths {
		if path = p.expand(path); !filepath.IsAbs(path) {
			continue
		}
		// A variable such as NETRC=/dev/null switches a file off.
		if target := p.resolve(path); !within(home, target) && target != os.DevNull {
			p.Paths[target] = Hidden
		}
	}
}

func (p *planner) open(access Access, paths ...string) {
	for _, path := range paths {
		p.wanted = append(p.wanted, grant{p.expand(path), access})
	}
}

// inScratch returns the path of something that Start will make, and opens it to the run.
func (p *planner) inScratch(name string, access Access) string {
	path := filepath.Join(p.Scratch, name)
	p.open(access, path)
	return path
}

func (p *planner) openWorkspace() {
	if p.Command.Permissions == run.ReadOnly {
		p.open(Read, p.Workspace)
		p.open(Read, p.Installs...)
		// Cargo cannot test without writing its build, which would go to the workspace.
		p.env["CARGO_TARGET_DIR"] = cmp.Or(p.env["CARGO_TARGET_DIR"], filepath.Join(p.env["TMPDIR"], "cargo-target"))
		return
	}
	p.open(Write, p.Workspace)
	p.open(Write, p.Installs...)
	if p.InPlace { // A sandbox has a repository of its own.
		p.open(Write, sharedGitPaths(p.resolve(p.Workspace))...)
	}
}

// openTemporary gives the run a temporary directory of its own. Many programs ignore TMPDIR, so it also replaces /tmp where that can be done.
func (p *planner) openTemporary() {
	p.Dirs = append(p.Dirs, tmpDir)
	tmp := p.inScratch(tmpDir, Write)
	if p.Level.Namespaces && !p.allowed("/tmp") && !p.allowed("/") {
		// /tmp itself will not do. It also shows the host's entries, read-only, and a tool would take its own old directory for a usable one.
		tmp = filepath.Join("/tmp", "run-"+strings.ToLower(rand.Text()[:8]))
		p.TmpDir = tmp
		for _, text := range []string{p.Command.Input, p.Source} {
			if strings.Contains(text, "/tmp/") {
				p.Mentions = append(p.Mentions, text)
			}
		}
	}
	p.env["TMPDIR"] = tmp
	for _, name := range []string{"TMP", "TEMP"} {
		if _, set := p.env[name]; set {
			p.env[name] = tmp
		}
	}
}

// openSystem leaves the run the devices that hold nobody's data, and the sockets through which names are looked up.
func (p *planner) openSystem() {
	p.Paths["/dev"] = Hidden
	p.open(Write, "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm")
	p.open(Write, matches("/dev", "nvidia*", "dri", "kfd")...)
	p.open(Write, matches("/run", "nscd/socket", "systemd/resolve/io.systemd.Resolve", "systemd/userdb/*", "avahi-daemon/socket")...)
	p.open(Write, matches("/var/lib/sss/pipes", "nss")...)
}
