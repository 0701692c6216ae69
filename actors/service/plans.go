package service

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"slices"
	"time"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
	"agentsctl/transport/failpoint"
	"agentsctl/transport/tracker/drivers"
)

// An id becomes part of file names on the terminal.
var idPattern = regexp.MustCompile(`^[a-z0-9]+$`)

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// CreatePlan implements api.Service.
func (s Service) CreatePlan(ctx context.Context, request api.Create) (api.Plan, error) {
	if len(request.ID) != api.IDLength || !idPattern.MatchString(request.ID) {
		return api.Plan{}, fault.New(fault.Invalid, "a new plan's id must be %d random lower-case letters and digits", api.IDLength)
	}
	if err := container.CheckSession(request.Session); err != nil {
		return api.Plan{}, err
	}
	if err := s.commitOnce(func(tx *cluster.Tx) error { return s.create(tx, request) }); err != nil {
		return api.Plan{}, err
	}
	return s.ShowPlan(ctx, api.Ref{ID: request.ID})
}

func (s Service) create(tx *cluster.Tx, request api.Create) error {
	m := s.store().LoadPlan(tx, request.ID)
	if m.Exists() || store.WasDeleted(tx, request.ID) {
		return fault.New(fault.Refused, "the id %s is or was another plan's, and its runs' names are never used again; choose another", request.ID)
	}
	spec, err := plan.Parse(request.Draft, plan.World{Config: new(s.store().Config(tx)), Resources: store.Lookup(tx), Trackers: drivers.Products(), IsDir: isDir})
	if err != nil {
		return err
	}
	m.By = s.Caller.Name
	m.Create(request.ID, spec)
	m.Plan.Session = request.Session
	if request.Apply {
		if err := m.ApplyAtEnd(request.Attends); err != nil {
			return err
		}
	}
	s.store().Save(tx, m)
	return nil
}

// change commits a transition of a plan, and then shows the plan.
func (s Service) change(ref api.Ref, transition func(*plan.Machine) error) (api.Plan, error) {
	if err := changeOnce(s, ref.ID, func(_ *cluster.Tx, m *plan.Machine) error { return transition(m) }); err != nil {
		return api.Plan{}, err
	}
	return s.show(ref)
}

// drive commits a transition that sets a plan going. The same commit grants a slot to the plan's first run.
func (s Service) drive(request api.Drive, transition func(*plan.Machine) error) (api.Driven, error) {
	terminal, err := view(s, with(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) (string, error) { return m.Plan.Terminal, nil }))
	if err := cmp.Or(s.System.Superseded(), err); err != nil {
		return api.Driven{}, err
	}
	var receipt store.Receipt
	err = s.System.Slots.Commit(terminal, func(tx *cluster.Tx) (err error) {
		receipt, err = s.once(tx, func() error {
			return changeOwner(s, tx, request.ID, func(_ *cluster.Tx, m *plan.Machine) error {
				if err := transition(m); err != nil {
					return err
				}
				return s.prepareToDrive(m, request.Env)
			})
		})
		return err
	})
	if err != nil {
		return api.Driven{}, unavailable(err)
	}
	failpoint.Reach("after-drive")
	return view(s, with(s, request.ID, func(tx *cluster.Tx, m *plan.Machine) (api.Driven, error) {
		needsAwake := m.Plan.Driven() && m.Plan.Terminal != config.Local && s.store().Config(tx).HasLocal()
		// Set the environment again: a repeated request may have reached a controller that has restarted, and so has lost it.
		return api.Driven{Plan: s.describe(tx).summary(m), After: receipt.After, NeedsAwake: needsAwake}, s.prepareToDrive(m, request.Env)
	}))
}

// prepareToDrive checks the plan's terminal and, on the local controller, keeps the caller's environment: runs on `local` get all
// of it, and secrets for any terminal may come from it. It must come before the commit that sets the plan going, since that commit
// may launch a run.
func (s Service) prepareToDrive(m *plan.Machine, env []string) error {
	if !m.Plan.Driven() {
		return nil
	}
	_, err := m.Stored.Config().Terminal(m.Plan.Terminal)
	if err == nil && m.Stored.Config().HasLocal() {
		s.System.Envs.Set(m.Plan.ID, env)
		s.System.Envs.OfferToReceivers(m.Stored.Config(), env)
		m.NoteEnvironment(env)
	}
	return err
}

// StartPlan implements api.Service.
func (s Service) StartPlan(_ context.Context, request api.Drive) (api.Driven, error) {
	return s.drive(request, func(m *plan.Machine) error {
		if request.Uploaded != "" {
			m.Uploaded(request.Uploaded, request.Times)
		}
		return m.Start(request.Approve)
	})
}

// ResumePlan implements api.Service.
func (s Service) ResumePlan(_ context.Context, request api.Drive) (api.Driven, error) {
	return s.drive(request, func(m *plan.Machine) error {
		fixed, err := parseFixed(m, request.Fixed)
		if err != nil {
			return err
		}
		if request.OnlyVerify {
			return m.ResumeAtVerify(fixed)
		}
		return m.Resume(fixed)
	})
}

// SayToPlan implements api.Service.
func (s Service) SayToPlan(_ context.Context, request api.Drive) (api.Driven, error) {
	return s.drive(request, func(m *plan.Machine) error { return m.Say(request.Reply) })
}

// ApprovePlan implements api.Service.
func (s Service) ApprovePlan(_ context.Context, request api.Drive) (api.Driven, error) {
	return s.drive(request, func(m *plan.Machine) error { return m.Approve(request.Reply) })
}

// RejectPlan implements api.Service.
func (s Service) RejectPlan(_ context.Context, request api.Drive) (api.Driven, error) {
	return s.drive(request, func(m *plan.Machine) error { return m.Reject(request.Reply) })
}

// parseFixed reads a corrected file with the command line that the plan was created with.
func parseFixed(m *plan.Machine, draft *plan.Draft) (*plan.Spec, error) {
	if draft == nil {
		return nil, nil //nolint:nilnil // No file, no replacement.
	}
	fixed := plan.Draft{File: draft.File, Dir: draft.Dir, Args: m.Stored.Settings().Given, Terminal: m.Plan.Terminal, Resumed: true}
	spec, err := plan.Parse(fixed, plan.World{Config: new(m.Stored.Config()), Resources: m.Stored.Resource, Trackers: drivers.Products()})
	return &spec, err
}

// PreviewResume implements api.Service.
func (s Service) PreviewResume(_ context.Context, request api.Drive) (plan.ResumePreview, error) {
	return view(s, with(s, request.ID, func(_ *cluster.Tx, m *plan.Machine) (plan.ResumePreview, error) {
		fixed, err := parseFixed(m, request.Fixed)
		if err != nil {
			return plan.ResumePreview{}, err
		}
		return m.DryRun(fixed)
	}))
}

// PausePlan implements api.Service.
func (s Service) PausePlan(_ context.Context, ref api.Ref) (api.Plan, error) {
	return s.change(ref, (*plan.Machine).Pause)
}

// HaltPlan implements api.Service.
func (s Service) HaltPlan(_ context.Context, ref api.Ref) (api.Plan, error) {
	return s.change(ref, func(m *plan.Machine) error {
		m.Halt()
		return nil
	})
}

// CancelPlan implements api.Service.
func (s Service) CancelPlan(_ context.Context, ref api.Ref) (api.Plan, error) {
	return s.change(ref, (*plan.Machine).Cancel)
}

// ShowPlan implements api.Service.
func (s Service) ShowPlan(_ context.Context, ref api.Ref) (api.Plan, error) { return s.show(ref) }

func (s Service) show(ref api.Ref) (api.Plan, error) {
	return view(s, with(s, ref.ID, func(tx *cluster.Tx, m *plan.Machine) (api.Plan, error) { return s.describe(tx).detail(m), nil }))
}

// ListPlans implements api.Service.
func (s Service) ListPlans(context.Context, api.None) ([]api.Plan, error) {
	return view(s, func(tx *cluster.Tx) ([]api.Plan, error) {
		plans, describe := []api.Plan{}, s.describe(tx)
		for id, p := range store.Plans.Scan(tx, "") {
			m := plan.NewMachine(p, nil, nil, time.Time{}) // The summary of a plan at rest needs only its own record.
			if _, live := store.LivePlans.Get(tx, id); live {
				m = s.store().LoadPlan(tx, id)
			}
			plans = append(plans, describe.summary(m))
		}
		slices.SortFunc(plans, func(a, b api.Plan) int { return a.CreatedAt.Compare(b.CreatedAt) })
		return plans, nil
	})
}
