package service

import (
	"cmp"
	"context"
	"strings"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// shellLaunch is a shell that is about to be opened.
type shellLaunch struct {
	plan.Shell
	plan    plan.Plan
	launch  runner.Launch
	secrets system.Secrets
}

func (s Service) planShell(tx *cluster.Tx, m *plan.Machine, request api.OpenShell) (shellLaunch, error) {
	shell, err := m.Shell(request.ShellOptions)
	p, current := m.Plan, m.Stored.Config()
	if request.Term != "" {
		shell.Command.Env = append(shell.Command.Env, "TERM="+request.Term)
	}
	launch := runner.Launch{
		Run:     run.Run{Owner: p.ID, Terminal: p.Terminal, Agent: request.Agent, Grace: current.Runs.Grace.Duration},
		Command: shell.Command, Source: m.Source(), Env: s.System.Envs.For(p.ID, p.Terminal, current), Tools: s.System.Envs.Tools(p.ID, p.Terminal, current),
	}
	secrets := s.System.SecretsOf(tx, p.ID).In(request.Env)
	if p.Terminal == config.Local {
		launch.Env.Base = request.Env
		launch.Tools.Env.Base = secrets.Without(request.Env)
	}
	return shellLaunch{shell, p, launch, secrets}, err
}

// OpenShell implements api.Service.
func (s Service) OpenShell(ctx context.Context, request api.OpenShell) (api.ShellOpened, error) {
	shell, err := view(s, with(s, request.ID, func(tx *cluster.Tx, m *plan.Machine) (shellLaunch, error) { return s.planShell(tx, m, request) }))
	_, unnamed := s.named(request.Intent)
	if err := cmp.Or(unnamed, err, s.System.Superseded()); err != nil {
		return api.ShellOpened{}, err
	}
	open := runner.OpenShell{Launch: shell.launch, Request: request.Request, Argv: request.Command, Window: request.Window}
	if open.Env, err = shell.secrets.Give(open.Env, shell.plan.Terminal, open.Command.Secrets); err != nil {
		return api.ShellOpened{}, err
	}
	opened := api.ShellOpened{
		Shell:    api.Shell{Request: request.Request, Terminal: shell.plan.Terminal, Resource: shell.Resource},
		Confined: shell.Resource == "" && shell.Command.Permissions.Confined(), Warning: shell.Warning,
	}
	if shell.Resource != "" {
		open.Run.Container, opened.Waiting, err = s.containerOfShell(ctx, shell, request.Request)
		if err != nil || open.Run.Container.ID == "" {
			return opened, err
		}
	}
	err = changeOnce(s, shell.plan.ID, func(_ *cluster.Tx, m *plan.Machine) error {
		m.ShellOpened()
		return nil
	})
	if err == nil {
		err = s.System.Links.Ask(ctx, opened.Terminal, func(conn *terminal.Conn) error { return conn.OpenShell(ctx, open) })
	}
	switch refusal := fault.From(err); {
	case err == nil:
		opened.Done, opened.Waiting = true, ""
		err = s.holdForShell(opened.Shell)
	case refusal.Reason == container.Gone:
		err = s.changeResource(shell.Resource, func(m *container.Machine) error { m.Miss(request.Request, refusal.Message); return nil })
	case refusal.Code != fault.Unavailable:
		_ = s.leaveContainer(opened.Shell) // If this fails, the hold runs out.
	}
	return opened, err
}

// containerOfShell has a shell's container started. It returns no container while that is still awaited.
func (s Service) containerOfShell(ctx context.Context, shell shellLaunch, request string) (_ run.Container, waiting string, err error) {
	err = s.store().Update(func(tx *cluster.Tx) error { // The record of a sandbox's container may have been trimmed, or never made.
		if _, found := store.Resources.Get(tx, shell.Resource); !found && strings.HasPrefix(shell.Resource, container.SandboxPrefix) {
			store.Resources.Put(tx, shell.Resource, container.OfSandbox(shell.Resource, shell.plan.Terminal, shell.plan.Sandbox))
		}
		return nil
	})
	if err != nil {
		return run.Container{}, "", unavailable(err)
	}
	intent := api.Intent{Ref: api.Ref{ID: shell.Resource}, Request: request}
	now, err := s.ask(ctx, intent, container.Request{Verb: container.Exec, Timeout: run.ShellPatience}, shell.plan.Session, shell.launch.Tools.Env.Base)
	if err == nil && now.request.Failure != "" {
		err = fault.New(fault.Failed, "the container of %s did not start: %s", shell.Resource, now.request.Failure)
	}
	return run.Container{Resource: shell.Resource, ID: now.request.In.ID}, now.waiting, err
}

// holdForShell keeps a shell's link and its container in use, for as long as the shell may outlive this sign of its client.
func (s Service) holdForShell(shell api.Shell) error {
	go func() {
		ctx, cancel := context.WithTimeout(s.System.Context(), 2*run.ShellPulse)
		defer cancel()
		_ = s.System.Links.Use(ctx, system.Need{Terminal: shell.Terminal, Purpose: system.ToRead}, func(*terminal.Conn) error {
			<-ctx.Done()
			return nil
		})
	}()
	if shell.Resource == "" {
		return nil
	}
	return s.changeResource(shell.Resource, func(m *container.Machine) error { m.Stay(shell.Request); return nil })
}

func (s Service) leaveContainer(shell api.Shell) error {
	if shell.Resource == "" {
		return nil
	}
	return s.changeResource(shell.Resource, func(m *container.Machine) error {
		m.Stay(shell.Request) // A shell that never opened has yet to let go of a container that was started for it.
		m.Leave(shell.Request)
		return nil
	})
}

// WriteShell implements api.Service.
func (s Service) WriteShell(ctx context.Context, request api.WriteShell) (taken bool, err error) {
	err = s.System.Links.Ask(ctx, request.Terminal, func(conn *terminal.Conn) (err error) {
		taken, err = conn.WriteShell(ctx, runner.WriteShell{Request: request.Request, ShellInput: request.ShellInput})
		return err
	})
	if isPulse := request.Number == 0 && request.Window == (run.Window{}) && !request.HangUp; err == nil && isPulse {
		err = s.holdForShell(request.Shell)
	}
	return taken, err
}

// ReadShell implements api.Service.
func (s Service) ReadShell(ctx context.Context, request api.ReadShell) (output run.ShellOutput, err error) {
	err = s.System.Links.Ask(ctx, request.Terminal, func(conn *terminal.Conn) (err error) {
		output, err = conn.ReadShell(ctx, runner.ReadShell{Request: request.Request, After: request.After})
		return err
	})
	if output.Ended || fault.Is(err, fault.Refused) {
		_ = s.leaveContainer(request.Shell) // If this fails, the hold runs out.
	}
	return output, err
}
