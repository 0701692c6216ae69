package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/domain/preflight"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// CheckTerminal implements api.Service.
func (s Service) CheckTerminal(ctx context.Context, request api.Check) (findings []preflight.Finding, err error) {
	var current config.Config
	probes, err := view(s, func(tx *cluster.Tx) ([]preflight.Probe, error) {
		current = s.store().Config(tx)
		hasContainers := slices.ContainsFunc(store.Resources.All(tx, ""), func(r container.Resource) bool {
			return r.Terminal == request.Terminal && r.Type != container.Checkout
		})
		return preflight.Probes(current, request.Terminal, request.Agents, hasContainers)
	})
	if err != nil {
		return nil, err
	}
	settings := current.Terminals[request.Terminal]
	trials := trials{terminal: request.Terminal, env: s.envOfCheck(request, current), secrets: s.System.SecretsOfCommand(current, request.Env)}
	err = s.System.Links.Ask(ctx, request.Terminal, func(conn *terminal.Conn) error {
		found, err := conn.Examine(ctx, runner.Gate{BusyProcesses: settings.BusyProcesses})
		if err != nil {
			return err
		}
		tried, err := trials.try(ctx, conn, probes, current.RulesFor(""))
		findings = slices.Concat(describeMachine(settings, found), describeLogout(found), tried)
		return err
	})
	if fault.Is(err, fault.Unavailable) || fault.Is(err, fault.Superseded) {
		return nil, err
	}
	if err != nil {
		return describeDial(request.Terminal, settings, err), nil
	}
	return update(s, func(tx *cluster.Tx) ([]preflight.Finding, error) {
		s.liftHolds(tx, request.Terminal, probes, findings)
		return findings, nil
	})
}

// trials launches probes as runs would be launched.
type trials struct {
	terminal string
	env      runner.Environment
	secrets  system.Secrets
}

func (t trials) try(ctx context.Context, conn *terminal.Conn, probes []preflight.Probe, rules run.Rules) ([]preflight.Finding, error) {
	findings, failures := make([]preflight.Finding, len(probes)), make([]error, len(probes))
	var trying sync.WaitGroup
	for n, probe := range probes {
		trying.Go(func() {
			env, err := t.secrets.Give(t.env, t.terminal, probe.Command.Secrets)
			if err != nil {
				findings[n] = preflight.Failure(probe.Subject, err.Error(), "")
				return
			}
			seen, err := conn.Try(ctx, runner.Trial{Command: probe.Command, Env: env})
			seen.Report = t.secrets.Hider().Report(seen.Report)
			findings[n] = probe.Judge(seen, rules)
			if err != nil {
				failures[n] = fmt.Errorf("no command could be launched there: %w", err)
			}
		})
	}
	trying.Wait()
	return findings, cmp.Or(failures...)
}

// liftHolds lifts the hold on each agent that passed its probe. An agent that has just answered is neither logged out nor over
// its limit.
func (s Service) liftHolds(tx *cluster.Tx, name string, probes []preflight.Probe, findings []preflight.Finding) {
	for _, probe := range probes {
		passed := slices.ContainsFunc(findings, func(f preflight.Finding) bool { return f.Subject == probe.Subject && f.Outcome == preflight.OK })
		if _, held := store.Holds.Get(tx, store.ID(name, probe.Agent)); held && passed {
			store.Holds.Delete(tx, store.ID(name, probe.Agent))
			store.Announce(tx, event.AgentResumed, s.Caller.Name, probe.Agent+" passed its check on "+name+", and is no longer paused")
		}
	}
}

func describeMachine(settings config.Terminal, found runner.Examined) []preflight.Finding {
	environment := preflight.Passed("environment", "that of a login shell")
	switch {
	case found.LoginFailure != "":
		environment = preflight.Failure("environment", found.LoginFailure, "Fix its start-up files, or set `login_shell: false` and give the terminal `env`.")
	case settings.SSH == "":
		environment.Detail = "that of this command"
	case settings.LoginShell != nil && !*settings.LoginShell:
		environment.Detail = "that of `ssh host command`"
	}
	space := preflight.Passed("disk", humanize.IBytes(found.Free)+" free")
	if found.Free < settings.MinFreeDisk {
		space = preflight.Failure("disk", space.Detail+", and min_free_disk is "+humanize.IBytes(settings.MinFreeDisk), "Free some; `agentsctl terminal kept` lists old workspaces.")
	}
	return []preflight.Finding{
		preflight.Passed("link", strings.TrimSuffix(cmp.Or(settings.SSH, "this machine")+"; nothing new starts now, as "+found.Busy, "; nothing new starts now, as ")),
		preflight.Passed("runner", found.Platform+", "+found.Runner), preflight.Passed("root", found.Root), space, environment, found.Confinement.Finding(),
	}
}

func describeLogout(found runner.Examined) []preflight.Finding {
	if found.KilledAtLogout == "" {
		return nil
	}
	return []preflight.Finding{{
		Subject: "logout", Outcome: preflight.Warning,
		Detail: "systemd-logind kills the processes of " + found.KilledAtLogout + " when their session ends, so a run would not outlive its link",
		Remedy: "Add " + found.KilledAtLogout + " to KillExcludeUsers in /etc/systemd/logind.conf there, then: systemctl restart systemd-logind",
	}}
}

// describeDial names the stages that a connection passed, and the one at which it failed.
func describeDial(name string, settings config.Terminal, err error) (findings []preflight.Finding) {
	reached, remedy := terminal.AtRoot, "Give the terminal a `root` on a local disk that has room."
	if failure, ok := errors.AsType[*terminal.DialError](err); ok {
		reached = failure.Stage
		err = failure
		remedy = ""
	} else if fault.Is(err, fault.Unreachable) {
		reached = terminal.AtLink
	}
	if fault.Is(err, fault.Unreachable) {
		remedy = fmt.Sprintf("See whether ssh reaches %s from the controller with no prompt, then: agentsctl terminal check %s", settings.SSH, name)
	}
	for _, stage := range []terminal.Stage{terminal.AtLink, terminal.AtRunner, terminal.AtRoot} {
		if stage == reached {
			break
		}
		findings = append(findings, preflight.Passed(string(stage), ""))
	}
	return append(findings, preflight.Failure(string(reached), err.Error(), remedy))
}

// envOfCheck returns the environment that a run would have, if the command that asks for a check had started it.
func (s Service) envOfCheck(request api.Check, current config.Config) runner.Environment {
	env := s.System.Envs.For("", request.Terminal, current)
	if request.Terminal == config.Local {
		env.Base = request.Env
	}
	return env
}
