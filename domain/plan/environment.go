package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/domain/event"
)

// Runs on `local` get the environment of the command that set their plan going. That is never stored, so a server that has just
// started does not have it. With another PATH, virtual environment or account, a step could give a wrong result.

// incidental lists the variables that differ between two commands of the same person, and that a run has no use for.
var incidental = []string{"_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "WINDOWID", "TMUX_PANE", "GPG_TTY", "SSH_TTY", "SSH_CLIENT", "SSH_CONNECTION", "XDG_SESSION_ID"}

// fingerprint tells two environments apart. It is short, so that it cannot confirm a guess at a secret.
func (p Plan) fingerprint(env []string) string {
	pairs := slices.DeleteFunc(slices.Sorted(slices.Values(env)), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(incidental, name)
	})
	sum := sha256.Sum256([]byte(p.ID + "\x00" + strings.Join(pairs, "\x00")))
	return hex.EncodeToString(sum[:2])
}

// NoteEnvironment records which environment the plan's runs are to get on `local`. With none, they get the controller's.
func (m *Machine) NoteEnvironment(env []string) {
	m.Plan.Environment = ""
	if len(env) > 0 {
		m.Plan.Environment = m.Plan.fingerprint(env)
	}
}

// TakeOverWith is TakeOver for a server that would give the plan's runs on `local` the environment env. If they are to
// get another, the plan waits for a resume.
func (m *Machine) TakeOverWith(env []string) {
	p := &m.Plan
	local := p.Terminal == config.Local || p.Request.InProgress() && p.Request.To.Terminal == config.Local
	if !local || p.Environment == "" || p.Environment == p.fingerprint(env) {
		m.TakeOver()
		return
	}
	if p.Request.InProgress() || p.Halting {
		m.Orphan()
	} else if p.State == Processing {
		p.Interrupted = true
		m.suspendRun(true)
		m.Emit(event.PlanOrphaned, "interrupted: its steps need the environment of the command that started it, and this server has another.\n%s", ToGoOn(p.ID))
	}
}
