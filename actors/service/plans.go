package service

import (
	"context"
	"os"
	"regexp"
	"slices"

	"agentsctl/actors/store"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/transport/api"
)

// An id becomes part of file names on the terminal.
var idPattern = regexp.MustCompile(`^[a-z0-9]+$`)

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// CreatePlan implements api.Service.
func (s Service) CreatePlan(_ context.Context, request api.Create) (api.Plan, error) {
	if len(request.ID) != api.IDLength || !idPattern.MatchString(request.ID) {
		return api.Plan{}, fault.New(fault.Invalid, "a new plan's id must be %d random lower-case letters and digits", api.IDLength)
	}
	if err := container.CheckSession(request.Session); err != nil {
		return api.Plan{}, err
	}
	return update(s, func(tx *cluster.Tx) (api.Plan, error) {
		m := s.load(tx, request.ID)
		if m.Plan.ID == "" {
			if store.WasDeleted(tx, request.ID) {
				return api.Plan{}, fault.New(fault.Refused, "the id %s was a deleted plan's, and its runs' names are never used again; choose another", request.ID)
			}
			spec, err := plan.Parse(request.Draft, plan.World{Config: new(s.store().Config(tx)), Resources: store.Lookup(tx), IsDir: isDir})
			if err != nil {
				return api.Plan{}, err
			}
			m.Create(request.ID, spec)
			if m.Plan.Session = request.Session; request.Apply {
				if err := m.ApplyAtEnd(request.Attends); err != nil {
					return api.Plan{}, err
				}
			}
			store.Save(tx, m)
		}
		return s.describe(tx).detail(m), nil
	})
}

// withPlan calls use with the machine of the plan that ref names.
func withPlan[T any](s Service, ref api.Ref, use func(*cluster.Tx, *plan.Machine) (T, error)) func(*cluster.Tx) (T, error) {
	return with(s, findPlan, ref, func(tx *cluster.Tx, o planOwner) (T, error) { return use(tx, o.Machine) })
}

// once makes a transition, unless an earlier copy of this request did.
func (s Service) once(tx *cluster.Tx, m *plan.Machine, transition func(*plan.Machine) error) (store.Request, error) {
	first, again := s.repeated(tx)
	if again {
		return first, nil
	}
	if err := transition(m); err != nil {
		return first, err
	}
	store.Save(tx, m)
	return first, nil
}

func (s Service) change(ref api.Ref, transition func(*plan.Machine) error) (api.Plan, error) {
	return update(s, withPlan(s, ref, func(tx *cluster.Tx, m *plan.Machine) (api.Plan, error) {
		if _, err := s.once(tx, m, transition); err != nil {
			return api.Plan{}, err
		}
		return s.describe(tx).detail(m), nil
	}))
}

func (s Service) drive(request api.Drive, transition func(*plan.Machine) error) (api.Driven, error) {
	if err := s.Tree.Superseded(); err != nil {
		return api.Driven{}, err
	}
	terminal, err := view(s, withPlan(s, request.Ref, func(_ *cluster.Tx, m *plan.Machine) (string, error) { return m.Plan.Terminal, nil }))
	if err != nil {
		return api.Driven{}, err
	}
	within := func(change func(*cluster.Tx) error) error { return s.Tree.UpdateOn(terminal, change) }
	return transact(within, withPlan(s, request.Ref, func(tx *cluster.Tx, m *plan.Machine) (api.Driven, error) {
		first, err := s.once(tx, m, transition)
		if err != nil {
			return api.Driven{}, err
		}
		driven := api.Driven{Plan: s.describe(tx).summary(m), After: first.After}
		if !m.Plan.Driven() {
			return driven, nil
		}
		if _, err := s.store().Config(tx).Terminal(m.Plan.Terminal); err != nil {
			return driven, err
		}
		if m.Plan.Terminal == config.Local {
			s.Tree.SetEnv(m.Plan.ID, request.Env) // Before the commit, which may launch a run.
		}
		driven.NeedsAwake = m.Plan.Terminal != config.Local && s.store().Config(tx).HasLocal()
		return driven, nil
	}))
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
		return m.Resume(fixed)
	})
}

// parseFixed reads a corrected file with the command line that the plan was created with.
func parseFixed(m *plan.Machine, draft *plan.Draft) (*plan.Spec, error) {
	if draft == nil {
		return nil, nil //nolint:nilnil // No file, no replacement.
	}
	fixed := plan.Draft{File: draft.File, Dir: draft.Dir, Args: m.Stored.Settings().Given, Terminal: m.Plan.Terminal, Resumed: true}
	spec, err := plan.Parse(fixed, plan.World{Config: new(m.Stored.Config()), Resources: m.Stored.Resource})
	return &spec, err
}

// PreviewResume implements api.Service.
func (s Service) PreviewResume(_ context.Context, request api.Drive) (plan.Outlook, error) {
	return view(s, withPlan(s, request.Ref, func(_ *cluster.Tx, m *plan.Machine) (plan.Outlook, error) {
		fixed, err := parseFixed(m, request.Fixed)
		if err != nil {
			return plan.Outlook{}, err
		}
		return m.Foresee(fixed)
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
func (s Service) ShowPlan(_ context.Context, ref api.Ref) (api.Plan, error) {
	return view(s, withPlan(s, ref, func(tx *cluster.Tx, m *plan.Machine) (api.Plan, error) { return s.describe(tx).detail(m), nil }))
}

// ListPlans implements api.Service.
func (s Service) ListPlans(context.Context, api.None) ([]api.Plan, error) {
	return view(s, func(tx *cluster.Tx) ([]api.Plan, error) {
		plans, describe := []api.Plan{}, s.describe(tx)
		for id, p := range store.Plans.Scan(tx, "") {
			m := &plan.Machine{Plan: p}
			if _, live := store.LivePlans.Get(tx, id); live {
				m = s.store().Load(tx, id)
			}
			plans = append(plans, describe.summary(m))
		}
		slices.SortFunc(plans, func(a, b api.Plan) int { return a.CreatedAt.Compare(b.CreatedAt) })
		return plans, nil
	})
}
