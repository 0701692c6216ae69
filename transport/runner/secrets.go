package runner

import (
	"os"
	"slices"
	"sync"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/domain/run"
	"agentsctl/domain/secret"
	"agentsctl/domain/work"
	"agentsctl/transport/runner/shim"
)

// maxKnownSecrets bounds what a runner remembers, since a secret may have a new value at each launch.
const maxKnownSecrets = 1024

// secretsOf returns the values to mask for a command that is started with env, and whose variables come to environ. That includes
// the credentials which it is not given, because it could still come across them, as in a login profile.
func (s *Service) secretsOf(env Environment, environ []string) []string {
	base := env.Base
	if len(base) == 0 {
		base = s.loggedIn().environ
	}
	inherited := slices.Concat(base, os.Environ())
	values := slices.Concat(env.Masked, secret.Credentials(slices.Concat(environ, inherited)))
	for _, value := range secret.Values(inherited, env.Without) {
		if secret.LongEnough(value) { // If it is a secret of this run's owner, it is in Masked whatever its length.
			values = append(values, value)
		}
	}
	for _, value := range env.Secrets {
		values = append(values, value)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// secretPairs returns the secrets that a command is given, as NAME=value pairs.
func (e Environment) secretPairs() (pairs []string) {
	for name, value := range e.Secrets {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

// masking returns what a shim is to mask. environ must be the command's variables before any are taken away to confine it.
func (s *Service) masking(kind run.Kind, env Environment, environ []string, further ...string) shim.Masking {
	return shim.Masking{Values: append(s.secretsOf(env, environ), further...), Events: kind.HasThreads()}
}

// knownSecrets holds the secrets of the environments that a runner has built, to mask them in its replies.
type knownSecrets struct {
	mu sync.Mutex
	// values has the most recently used last.
	values []string
}

// add leaves out short values, which would garble the replies about other owners. The controller masks those.
func (k *knownSecrets) add(values []string) {
	values = slices.DeleteFunc(values, func(value string) bool { return !secret.LongEnough(value) })
	k.mu.Lock()
	defer k.mu.Unlock()
	others := slices.DeleteFunc(k.values, func(value string) bool { return slices.Contains(values, value) })
	k.values = append(others[max(0, len(others)-maxKnownSecrets):], values...)
}

func (k *knownSecrets) hide(text string) string {
	if text == "" {
		return ""
	}
	k.mu.Lock()
	values := slices.Clone(k.values)
	k.mu.Unlock()
	return secret.NewMask(values).Text(text)
}

// maskable is any Reply.
type maskable interface{ mask(Hider) }

// mask hides secrets in what a reply quotes from other programs. Names, hashes and the contents of files stay as they are.
func (r *Reply[T]) mask(hide Hider) {
	r.Fault = hide.Fault(r.Fault)
	switch value := any(&r.Value).(type) {
	case *work.Result:
		*value = hide.Result(*value)
	case *container.Health:
		value.Trouble = hide(value.Trouble)
	case *Examined:
		value.LoginFailure = hide(value.LoginFailure)
	case *run.Observation:
		value.Report = hide.Report(value.Report)
	}
}

// Hider masks the secrets in a text.
type Hider func(text string) string

// Fault returns an error with its message masked.
func (hide Hider) Fault(failure *fault.Error) *fault.Error {
	if failure == nil {
		return nil
	}
	masked := *failure
	masked.Message = hide(failure.Message)
	return &masked
}

// Report masks a report, although its logs were masked: a driver may have put a secret together from several events.
func (hide Hider) Report(report run.Report) run.Report {
	report.Message = hide(report.Message)
	report.Remark = hide(report.Remark)
	report.Opening = hide(report.Opening)
	report.Error = hide(report.Error)
	report.Stderr = hide(report.Stderr)
	report.Denied = mapEach(report.Denied, hide)
	return report
}

// Result masks what the result of an operation quotes from git and other programs.
func (hide Hider) Result(result work.Result) work.Result {
	switch masked := result.(type) {
	case work.BranchFetched:
		masked.Synced = hide.synced(masked.Synced)
		masked.Failure = hide.Fault(masked.Failure)
		return masked
	case work.BranchPushed:
		masked.Synced = hide.synced(masked.Synced)
		return masked
	case work.Applied:
		masked.Undone = hide.Fault(masked.Undone)
		return masked
	case work.Delivered:
		masked.Notes = mapEach(masked.Notes, hide)
		return masked
	case work.Deleted:
		masked.Warning = hide(masked.Warning)
		return masked
	case work.Found:
		masked.Reason = hide(masked.Reason)
		return masked
	}
	return result
}

func (hide Hider) synced(synced checkpoint.Synced) checkpoint.Synced {
	synced.Advice = mapEach(synced.Advice, hide)
	synced.Kept = mapEach(synced.Kept, hide)
	return synced
}
