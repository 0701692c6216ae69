// Package operations is the only place that performs a work.Operation. Most operations are for one terminal, and go to its runner
// as they are. The operations that copy between terminals are carried out here, in several calls.
package operations

import (
	"context"
	"reflect"

	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/work"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

// Performer performs operations for one owner.
type Performer struct {
	system  *system.System
	owner   string
	purpose system.Purpose
}

// For returns the performer of an owner. The purpose says how long it waits for a terminal that is down.
func For(s *system.System, owner string, purpose system.Purpose) Performer {
	return Performer{system: s, owner: owner, purpose: purpose}
}

// Perform returns the operation's result, or why there is none.
func (p Performer) Perform(ctx context.Context, operation work.Operation) (work.Result, error) {
	switch operation := operation.(type) {
	case work.Relocate:
		return p.relocate(ctx, operation)
	case work.Recover:
		return p.recover(ctx, operation)
	}
	if operation.StartsWork() && p.purpose == system.ToFinish {
		p.purpose = system.ToBegin // It must also wait until the terminal takes new work.
	}
	var result work.Result
	terminalName := operation.Target().Terminal
	err := p.use(ctx, terminalName, func(conn *terminal.Conn) error {
		env, err := p.environment(terminalName)
		if err != nil {
			return err
		}
		name := reflect.TypeOf(operation).Name()
		failpoint.Reach("before-" + name)
		defer failpoint.Reach("after-" + name)
		result, err = conn.Perform(ctx, operation, env)
		return err
	})
	return p.masked(result, err)
}

// masked hides secrets in what a terminal has quoted, such as the subject of an agent's commit.
func (p Performer) masked(result work.Result, err error) (work.Result, error) {
	var hide runner.Hider
	readErr := p.system.Store.View(func(tx *cluster.Tx) error {
		hide = p.system.SecretsOf(tx, p.owner).Hider()
		return nil
	})
	switch {
	case readErr != nil:
		return nil, readErr
	case err != nil && hide(err.Error()) != err.Error():
		return nil, hide.Fault(fault.From(err))
	}
	return hide.Result(result), err
}

// Perform is Performer.Perform for a caller that knows the operation's type.
func Perform[R work.Result](ctx context.Context, p Performer, operation work.Returns[R]) (R, error) {
	result, err := p.Perform(ctx, operation)
	typed, _ := result.(R) // There is none after an error.
	return typed, err
}

// use lends call the terminal's connection. If the link breaks, call may be made again.
func (p Performer) use(ctx context.Context, terminalName string, call func(*terminal.Conn) error) error {
	return p.system.Links.Use(ctx, system.Need{Terminal: terminalName, Purpose: p.purpose, Owner: p.owner}, call)
}

func (p Performer) environment(terminalName string) (runner.Environment, error) {
	var env runner.Environment
	err := p.system.Store.View(func(tx *cluster.Tx) error {
		env = p.system.SecretsOf(tx, p.owner).HideTokenFile(p.system.Envs.For(p.owner, terminalName, p.system.Store.Config(tx)))
		return nil
	})
	return env, err
}
