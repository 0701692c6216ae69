package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

// draftFlags are what a command line adds to a plan file.
type draftFlags struct {
	args              []string
	terminal, session string
	apply, detach     bool
}

func (d *draftFlags) addTo(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringArrayVar(&d.args, "arg", nil, "set an argument of the plan, as `NAME=VALUE`; may be repeated")
	cmd.Flags().StringVar(&d.terminal, "terminal", "", "run on the terminal `NAME`, not the file's")
	cmd.Flags().StringVar(&d.session, "session", "", "the containers that it starts belong to the session `NAME`")
	return cmd
}

// addRunFlags adds the flags of a command that also starts the plan.
func (d *draftFlags) addRunFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&d.apply, "apply", false, "apply the result to the source as soon as the steps are complete")
	cmd.Flags().BoolVarP(&d.detach, "detach", "d", false, "return as soon as the plan has started")
}

func (a *app) create(ctx context.Context, path string, flags *draftFlags) (api.Plan, error) {
	draft := plan.Draft{Terminal: flags.terminal, Args: map[string]string{}}
	for _, pair := range flags.args {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return api.Plan{}, fault.New(fault.Invalid, "--arg %s has no value; write --arg %[1]s=VALUE", pair)
		}
		draft.Args[name] = value
	}
	var err error
	draft.File, draft.Dir, err = readFile(path)
	if err != nil {
		return api.Plan{}, err
	}
	return a.createFrom(ctx, draft, flags)
}

func (a *app) createFrom(ctx context.Context, draft plan.Draft, flags *draftFlags) (api.Plan, error) {
	// The controller checks the plan again, against its config. Checking here avoids starting a controller for a bad file.
	if _, err := plan.Parse(draft, plan.World{IsDirHere: isDir}); err != nil {
		return api.Plan{}, err
	}
	return call(ctx, a, api.CreatePlan, api.Create{ID: newID(), Draft: draft, Session: flags.session, Apply: flags.apply, Attends: !flags.detach})
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func newID() string { return strings.ToLower(rand.Text()[:api.IDLength]) }

// drive starts or resumes a plan. Ctrl-C does not cancel that request, because it would then be unknown whether the plan is
// running.
func (a *app) drive(ctx context.Context, route api.Route[api.Drive, api.Driven], request api.Drive, detach bool) error {
	request.Env, request.Approve = a.environment(), a.yes
	driven, err := call(context.WithoutCancel(ctx), a, route, request)
	if err != nil && fault.From(err).Reason == plan.NotUploaded {
		request.Uploaded, request.Times, err = a.upload(ctx, request.Ref)
		if err == nil {
			driven, err = call(context.WithoutCancel(ctx), a, route, request)
		}
	}
	if err != nil {
		return err
	}
	return a.followOrDetach(ctx, driven, detach)
}

// followOrDetach follows a plan that was just started, resumed or moved. With detach, or if the plan is not running, it only
// prints the plan's state.
func (a *app) followOrDetach(ctx context.Context, driven api.Driven, detach bool) error {
	if driven.NeedsAwake && driven.Plan.Doing == "" { // During a move, Plan.Terminal is still the old terminal.
		fmt.Fprintf(a.stderr, "note: a step on %s outlives this machine's sleep, but later steps start only while it is awake\n", driven.Plan.Terminal)
	}
	if !detach && (driven.Plan.Moving() || driven.Plan.Needs != "") {
		return a.followToEnd(ctx, driven)
	}
	p, err := call(ctx, a, api.ShowPlan, api.Ref{ID: driven.Plan.ID})
	if err != nil {
		return err
	}
	if err := show(a, p, func(w io.Writer) { writeBrief(w, p) }); err != nil || driven.Plan.Error == "" {
		return err
	}
	return fault.New(fault.Failed, "%s", driven.Plan.Error)
}

func (a *app) runCommand() *cobra.Command {
	var flags draftFlags
	cmd := a.command("run FILE|-", "Create a plan, start it and follow it",
		"agentsctl run plan.yaml\nagentsctl run plan.yaml --terminal build1 --arg module=golang.org/x/net --detach\nagentsctl run - < plan.yaml",
		func(ctx context.Context, args []string) error {
			p, err := a.create(ctx, args[0], &flags)
			if err != nil {
				return err
			}
			a.applies = flags.apply
			return a.drive(ctx, api.StartPlan, api.Drive{Ref: api.Ref{ID: p.ID}}, flags.detach)
		})
	cmd.Long = cmd.Short + ".\n\nCtrl-C stops the current step, and undoes that try at it. Closing the window does not: the plan goes on.\n" +
		"A plan with a goal stops when its agent has proposed the steps, unless --yes is given."
	flags.addRunFlags(cmd)
	return flags.addTo(cmd)
}

func (a *app) planCommand() *cobra.Command {
	var flags draftFlags
	return group("plan", "Create, watch and steer plans",
		flags.addTo(a.command("create FILE|-", "Store a plan without starting it", "agentsctl plan create plan.yaml",
			func(ctx context.Context, args []string) error {
				p, err := a.create(ctx, args[0], &flags)
				if err != nil {
					return err
				}
				return show(a, p, func(w io.Writer) { writeBrief(w, p) })
			})),
		a.command("start ID", "Start a created plan, or the steps proposed for its goal, and return at once", "agentsctl plan start k3v9",
			func(ctx context.Context, args []string) error {
				return a.drive(ctx, api.StartPlan, api.Drive{Ref: api.Ref{ID: args[0]}}, true)
			}),
		a.command("list", "List the plans, oldest first", "agentsctl plan list",
			func(ctx context.Context, _ []string) error {
				return query(ctx, a, api.ListPlans, api.None{}, writePlans)
			}),
		a.command("show ID", "Show a plan and its steps", "agentsctl plan show k3v9\nagentsctl plan show k3v9 --json",
			func(ctx context.Context, args []string) error {
				return query(ctx, a, api.ShowPlan, api.Ref{ID: args[0]}, writePlan)
			}),
		a.command("wait ID", "Wait until a plan stops; exit 0 if it is complete, and 4 if it waits for a person", "agentsctl plan wait k3v9 && echo done",
			func(ctx context.Context, args []string) error {
				if err := a.await(ctx, api.Ref{ID: args[0]}); err != nil {
					return err
				}
				return a.conclude(ctx, api.Ref{ID: args[0]}, writeSteps)
			}),
		a.command("pause ID", "Let the current step finish, and start no other", "agentsctl plan pause k3v9",
			func(ctx context.Context, args []string) error {
				return query(ctx, a, api.PausePlan, api.Ref{ID: args[0]}, writeBrief)
			}),
		a.command("cancel ID", "Stop a plan for good; its sandbox and checkpoints stay", "agentsctl plan cancel k3v9", a.cancel),
		a.sayCommand(), a.approveCommand(), a.rejectCommand(), a.shellCommand(),
		a.resumeCommand(), a.moveCommand(), a.rollbackCommand(), a.diffCommand(), a.applyCommand(), a.deleteCommand(),
	)
}

// query makes one request and shows its reply.
func query[Request, Reply any](ctx context.Context, a *app, route api.Route[Request, Reply], request Request, text func(io.Writer, Reply)) error {
	reply, err := call(ctx, a, route, request)
	if err != nil {
		return err
	}
	return show(a, reply, func(w io.Writer) { text(w, reply) })
}

func (a *app) resumeCommand() *cobra.Command {
	var dryRun, detach, onlyVerify bool
	var fixed string
	cmd := a.command("resume ID", "Go on with a plan from its first step that is not complete",
		"agentsctl plan resume k3v9\nagentsctl plan resume k3v9 --dry-run\nagentsctl plan resume k3v9 --verify\nagentsctl plan resume k3v9 --file fixed.yaml",
		func(ctx context.Context, args []string) (err error) {
			request := api.Drive{Ref: api.Ref{ID: args[0]}, OnlyVerify: onlyVerify}
			if fixed != "" {
				request.Fixed = &plan.Draft{}
				request.Fixed.File, request.Fixed.Dir, err = readFile(fixed)
				if err != nil {
					return err
				}
			}
			if dryRun {
				return query(ctx, a, api.PreviewResume, request, writeResumePreview)
			}
			return a.drive(ctx, api.ResumePlan, request, detach)
		})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say where the plan would go on from, and change nothing")
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "return as soon as the plan is going")
	cmd.Flags().StringVarP(&fixed, "file", "f", "", "replace the steps that are not complete with those in `FILE`; - is stdin")
	cmd.Flags().BoolVar(&onlyVerify, "verify", false, "you did the step's work by hand: keep the files, and run only its check")
	cmd.MarkFlagsMutuallyExclusive("verify", "dry-run")
	return cmd
}

func (a *app) moveCommand() *cobra.Command {
	var request api.Move
	var detach bool
	cmd := a.command("move ID", "Take a plan to another terminal, and go on with it there", "agentsctl plan move k3v9 --to build2",
		func(ctx context.Context, args []string) error {
			p, err := call(ctx, a, api.ShowPlan, api.Ref{ID: args[0]})
			if err == nil && p.Run != "" {
				err = a.confirm(ctx, fmt.Sprintf("This stops run %s, and undoes that try at its step, which then runs again on %s.", p.Run, request.To))
			}
			if err != nil {
				return err
			}
			request.ID, request.Env = p.ID, a.environment()
			driven, err := call(ctx, a, api.MovePlan, request)
			if err != nil {
				return err
			}
			return a.followOrDetach(ctx, driven, detach)
		})
	cmd.Long = cmd.Short + ".\n\nIts sandbox and its checkpoints go along. Agents start new threads, with a summary of the completed steps.\n" +
		"To let the current step finish first: agentsctl plan pause ID"
	cmd.Flags().StringVar(&request.To, "to", "", "the terminal `NAME`")
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "return as soon as the move has begun")
	_ = cmd.MarkFlagRequired("to") // The flag exists.
	return cmd
}
