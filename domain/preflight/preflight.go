// Package preflight says what to run on a terminal to learn whether real work would succeed there, and what the results mean.
package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/run"
)

// Finding is one thing that was looked at.
type Finding struct {
	Subject string  `json:"subject"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail"`
	// Remedy is empty if none is needed, or Detail has it.
	Remedy string `json:"remedy"`
}

// Outcome is how a Finding came out.
type Outcome string

// The outcomes. Absent is a program that is missing, but that nothing in the config needs on that terminal. Warning is
// something that lets work start, and may harm it later.
const (
	OK      Outcome = "ok"
	Warning Outcome = "warning"
	Absent  Outcome = "absent"
	Failed  Outcome = "failed"
)

// Passed is a Finding that is OK.
func Passed(subject, detail string) Finding { return Finding{subject, OK, detail, ""} }

// Failure is a Finding that has Failed.
func Failure(subject, detail, remedy string) Finding { return Finding{subject, Failed, detail, remedy} }

// Probe is a command whose success shows that something works.
type Probe struct {
	Subject string
	Command run.Command
	// Agent is set if passing shows that this agent is logged in and within its limit.
	Agent string
	// needed says that the config sends work to the terminal which depends on the probe's subject.
	needed bool
	// install and fix are the remedies for when it is missing, and when it fails.
	install, fix string
}

const (
	toolTimeout  = 30 * time.Second
	agentTimeout = 2 * time.Minute
	// exitMissing is the shell's status for a program that it cannot find.
	exitMissing = 127
)

func program(argv ...string) run.Command {
	return run.Command{Kind: run.Custom, Program: argv, Timeout: toolTimeout}
}

// script returns a command that sh runs, even on a Windows terminal whose steps use another shell.
func script(text string, env ...string) run.Command {
	return run.Command{Kind: run.Shell, Input: text, Env: append(env, "AGENTS_SHELL=sh"), Timeout: toolTimeout}
}

// Probes returns the probes for a terminal. It probes the named agents or, if none is named, all agents.
func Probes(c config.Config, name string, agents []string, hasContainers bool) ([]Probe, error) {
	t, err := c.Terminal(name)
	if err != nil {
		return nil, err
	}
	routed, clones, devcontainers := map[string]bool{}, false, false
	for _, p := range c.Projects {
		for _, route := range p.Routes {
			if slices.Contains(route.Terminals, name) {
				routed[route.Agent] = true
				clones = clones || p.Source != ""
				devcontainers = devcontainers || p.Container == container.Own
			}
		}
	}
	probes := []Probe{{Subject: "git", Command: program("git", "--version"), needed: clones, install: "Install git there."}}
	for _, agent := range map[bool][]string{true: agents, false: slices.Sorted(maps.Keys(c.Agents))}[len(agents) > 0] {
		settings, err := c.Agent(agent)
		if err != nil {
			return nil, err
		}
		probes = append(probes, agentProbe(agent, settings, routed[agent] || len(agents) > 0))
	}
	return append(probes, Probe{
		Subject: "container engine", needed: devcontainers || hasContainers || t.ContainerEngine != "",
		Command: script(`engine=${ENGINE:-$(command -v docker || command -v podman)} || exit 127; "$engine" ps >/dev/null && "$engine" --version`, "ENGINE="+t.ContainerEngine),
		install: "Install Docker or podman there, or name one in `container_engine`.", fix: "Start the engine, and let this user use it.",
	}, Probe{
		Subject: "devcontainer", needed: devcontainers || t.Devcontainer != "",
		Command: program(cmp.Or(t.Devcontainer, "devcontainer"), "--version"), install: "There: npm install -g @devcontainers/cli",
	}), nil
}

// agentProbe asks a CLI's model for one word, since only an answer shows that a login still works. A person's own program could
// do anything, so the probe only checks that it exists.
func agentProbe(name string, agent config.Agent, needed bool) Probe {
	p := Probe{Subject: "agent " + name, Command: agent.Invocation(), needed: needed}
	if agent.Kind == run.Custom {
		p.Command = script(`case $PROGRAM in "~/"*) PROGRAM=$HOME/${PROGRAM#"~/"} ;; esac; command -v "$PROGRAM" || exit 127`, "PROGRAM="+agent.Command[0])
		p.install = fmt.Sprintf("Put %s there, or correct the agent's `command`.", agent.Command[0])
		return p
	}
	p.Agent = name
	p.Command = p.Command.Given(agent.Access) // It is tried as it will run.
	p.Command.Timeout = agentTimeout
	p.Command.Input = "This is a test of the connection. Use no tool, and answer with the one word OK."
	p.Command.Env = append(p.Command.Env, agent.Driver().CheckEnv...)
	p.install = fmt.Sprintf("Install %s there, on the PATH of a login shell, or give the agent's `binary` as a whole path.", agent.Binary)
	p.fix = strings.TrimSpace("Log in there, as this user: " + agent.Binary + " " + agent.Driver().Login)
	if agent.Binary == "" {
		p.install = "Install its program there, or correct the agent's `command`."
		p.fix = "Log in there, as this user, with the agent's own program."
	}
	return p
}

// Judge turns a probe's run into a Finding. It classifies the run by the same rules as any other run.
func (p Probe) Judge(seen run.Observation, rules run.Rules) Finding {
	r := run.Run{Kind: p.Command.Kind, Phase: run.Running}
	seen.Dir = r.Dir()
	r, _ = r.Observe(seen, rules, time.Time{})
	switch result, missing := r.Result, seen.Exit.StartError != "" || seen.Exit.Code == exitMissing; {
	case seen.Exit.Refused:
		return Failure(p.Subject, seen.Exit.StartError, "")
	case result.Succeeded() && p.Agent != "":
		return Passed(p.Subject, "logged in; its model answered"+spent(r))
	case result.Succeeded():
		return Passed(p.Subject, strings.TrimSpace(result.Message))
	case missing && !p.needed:
		return Finding{p.Subject, Absent, "not found", p.install}
	case missing:
		return Failure(p.Subject, cmp.Or(seen.Exit.StartError, seen.Report.Stderr, "not found"), p.install)
	case p.Agent == "" && !p.needed:
		return Finding{p.Subject, Absent, "it does not work: " + result.Detail, p.fix}
	case p.Agent == "" || result.Class == run.Auth:
		return Failure(p.Subject, result.Detail, p.fix)
	case result.Class == run.UsageLimit:
		return Failure(p.Subject, result.Detail, "Wait for its usage limit to reset, or log in there with another account.")
	case result.Class.IsCutOff() || result.Class == run.Timeout:
		return Failure(p.Subject, result.Detail, "See whether that machine can reach the model's service, and check again.")
	default:
		return Failure(p.Subject, result.Detail, "Check the agent's `model`, and its CLI's own settings there.")
	}
}

// spent is empty for an agent that reported no tokens.
func spent(r run.Run) string {
	_, used := run.Thread{}.Follow(r)
	if used.Tokens() == 0 {
		return ""
	}
	return fmt.Sprintf(", for %d tokens", used.Tokens())
}
