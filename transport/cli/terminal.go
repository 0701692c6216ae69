package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/domain/issue"
	"agentsctl/domain/plan"
	"agentsctl/domain/preflight"
	"agentsctl/domain/work"
	"agentsctl/transport/api"
)

func writeTerminals(w io.Writer, terminals []api.Terminal) {
	if len(terminals) == 0 {
		fmt.Fprintln(w, "There are no terminals. To add some: agentsctl config apply -f FILE")
		return
	}
	rows := [][]string{{"TERMINAL", "ADDRESS", "SLOTS", "STATE"}}
	for _, t := range terminals {
		state := strings.TrimSuffix(t.State+": "+t.Reason, ": ")
		rows = append(rows, []string{t.Name, cmp.Or(t.Address, "this machine"), fmt.Sprintf("%d/%d", t.Running, t.Concurrency), state})
	}
	table(w, rows)
}

func (a *app) terminalCommand() *cobra.Command {
	return group("terminal", "Look after the machines that run steps",
		a.command("list", "List the terminals and how they stand", "agentsctl terminal list",
			func(ctx context.Context, _ []string) error {
				status, err := call(ctx, a, api.ShowStatus, api.None{})
				if err != nil {
					return err
				}
				return show(a, status.Terminals, func(w io.Writer) { writeTerminals(w, status.Terminals) })
			}),
		a.checkCommand(),
		a.drainCommand(),
		a.command("undrain NAME", "Let a drained terminal work again", "agentsctl terminal undrain build1",
			func(ctx context.Context, args []string) error {
				return query(ctx, a, api.DrainTerminal, api.Drain{Terminal: args[0], Undo: true}, func(w io.Writer, t api.Terminal) {
					fmt.Fprintf(w, "%s takes work again\n", t.Name)
				})
			}),
		a.command("kept [NAME]", "List the finished work that was not removed after the retention period", "agentsctl terminal kept\nagentsctl terminal kept build1",
			func(ctx context.Context, args []string) error {
				return query(ctx, a, api.ListKept, api.Ref{ID: strings.Join(args, "")}, writeKept)
			}),
		a.command("trust NAME", "Pin the host key that a terminal offers now", "agentsctl terminal trust build1", a.trust),
		a.command("abandon NAME", "Give up on the work on a terminal that will not come back", "agentsctl terminal abandon build1", a.abandon),
	)
}

func (a *app) trust(ctx context.Context, args []string) error {
	offered, err := call(ctx, a, api.OfferedKey, api.Ref{ID: args[0]})
	if err != nil {
		return err
	}
	question := fmt.Sprintf("%s offers the host key %s.\nOn that machine, `ssh-keygen -lf` on its /etc/ssh/ssh_host_*.pub should print the same.",
		offered.Terminal, offered.Fingerprint)
	if err := a.confirm(ctx, question); err != nil {
		return err
	}
	return query(ctx, a, api.TrustKey, offered, func(w io.Writer, key api.HostKey) {
		fmt.Fprintf(w, "pinned %s for %s\n", key.Fingerprint, key.Terminal)
	})
}

func (a *app) abandon(ctx context.Context, args []string) error {
	describe := func(lost api.Abandoned) string {
		var rescued strings.Builder
		for _, r := range lost.Rescued {
			again := map[bool]string{true: "runs whose work is lost", false: "steps that will run again"}[issue.IsKey(r.Owner)]
			fmt.Fprintf(&rescued, "%s goes on from %s, on its mirror %s; %s: %s\n", r.Owner, r.CheckpointID, r.Terminal, again, cmp.Or(plan.NameSome(r.Again), "none"))
			if r.Warning != "" {
				fmt.Fprintf(&rescued, "%s: %s\n", r.Owner, r.Warning)
			}
			if len(r.LeftOut) > 0 {
				fmt.Fprintf(&rescued, "%s: that checkpoint is there %s\n", r.Owner, work.DescribeLeftOut(r.LeftOut))
			}
		}
		return rescued.String() + fmt.Sprintf("runs given up as lost: %s\nplans errored: %s\nissues that lose their workspace: %s",
			cmp.Or(strings.Join(lost.Runs, ", "), "none"), cmp.Or(strings.Join(lost.Plans, ", "), "none"), cmp.Or(plan.NameSome(lost.Issues), "none"))
	}
	lost, err := call(ctx, a, api.AbandonTerminal, api.Abandon{Terminal: args[0], DryRun: true})
	if err != nil {
		return err
	}
	if err := a.confirm(ctx, "Abandoning "+args[0]+" means:\n"+indent(describe(lost))); err != nil {
		return err
	}
	return query(ctx, a, api.AbandonTerminal, api.Abandon{Terminal: args[0]}, func(w io.Writer, lost api.Abandoned) {
		fmt.Fprintf(w, "abandoned %s\n%s\n", lost.Terminal, indent(describe(lost)))
	})
}

func (a *app) checkCommand() *cobra.Command {
	var request api.Check
	cmd := a.command("check NAME", "Try a terminal the way that a launch would, and say what to fix", "agentsctl terminal check build1\nagentsctl terminal check local --agent codex",
		func(ctx context.Context, args []string) error {
			request.Terminal, request.Env = args[0], a.environment()
			findings, err := call(ctx, a, api.CheckTerminal, request)
			if err != nil {
				return err
			}
			var rows [][]string
			var failed []string
			for _, f := range findings {
				rows = append(rows, []string{string(f.Outcome), f.Subject, strings.Join(strings.Fields(f.Detail), " ")})
				if f.Outcome == preflight.Failed {
					failed = append(failed, f.Subject)
				}
				if (f.Outcome == preflight.Failed || f.Outcome == preflight.Warning) && f.Remedy != "" {
					rows = append(rows, []string{"", "", f.Remedy})
				}
			}
			if err := show(a, findings, func(w io.Writer) { table(w, rows) }); err != nil || len(failed) == 0 {
				return err
			}
			return fault.New(fault.Failed, "%s is not ready (%s); fix that, and run this again", args[0], strings.Join(failed, ", "))
		})
	cmd.Long = cmd.Short + ".\n\nCodex and Claude Code each make one small request to their model, which costs some tokens.\n" +
		"One that answers is no longer paused for its login or its usage limit."
	cmd.Flags().StringArrayVar(&request.Agents, "agent", nil, "try only the agent `NAME`; may be repeated")
	return cmd
}

func (a *app) drainCommand() *cobra.Command {
	var wait bool
	cmd := a.command("drain NAME", "Let what runs on a terminal finish, and start nothing more there", "agentsctl terminal drain build1 --wait && ssh build1 sudo reboot",
		func(ctx context.Context, args []string) error {
			t, err := call(ctx, a, api.DrainTerminal, api.Drain{Terminal: args[0]})
			if wait && err == nil {
				t, err = a.untilDrained(ctx, t)
			}
			if err != nil {
				return err
			}
			return show(a, t, func(w io.Writer) {
				fmt.Fprintf(w, "%s is %s, with %s in flight. To undo that: agentsctl terminal undrain %[1]s\n", t.Name, t.State, plan.Count(t.Running, "run"))
			})
		})
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until its runs have ended, and their work is saved")
	return cmd
}

func (a *app) untilDrained(ctx context.Context, t api.Terminal) (api.Terminal, error) {
	for t.State != "drained" {
		if !t.Drained {
			return t, fault.New(fault.Failed, "%s was undrained or removed meanwhile; to wait for it, drain it again", t.Name)
		}
		if err := sleep(ctx, refresh); err != nil {
			return t, err
		}
		status, err := call(ctx, a, api.ShowStatus, api.None{})
		if err != nil {
			return t, err
		}
		n := slices.IndexFunc(status.Terminals, func(other api.Terminal) bool { return other.Name == t.Name })
		t.Drained = false
		if n >= 0 {
			t = status.Terminals[n]
		}
	}
	return t, nil
}

func writeKept(w io.Writer, kept []work.Finished) {
	if len(kept) == 0 {
		fmt.Fprintln(w, "Nothing is kept past the retention period.")
		return
	}
	rows := [][]string{{"ID", "NAME", "FINISHED", "TERMINAL", "WORKSPACE", "WHY"}}
	for _, f := range kept {
		rows = append(rows, []string{f.Owner, f.Name, humanize.Time(f.Since), f.Terminal, f.Workspace, f.Reason})
	}
	table(w, rows)
	fmt.Fprintln(w, "\nTo remove a plan's: agentsctl plan delete ID\nTo remove an issue's: agentsctl issue forget KEY")
}
