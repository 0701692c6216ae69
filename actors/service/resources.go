package service

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"agentsctl/actors/store"
	"agentsctl/actors/system"
	"agentsctl/cluster"
	"agentsctl/domain/config"
	"agentsctl/domain/container"
	"agentsctl/domain/event"
	"agentsctl/domain/fault"
	"agentsctl/transport/api"
	"agentsctl/transport/runner"
	"agentsctl/transport/terminal"
)

func describeResource(r container.Resource) api.Resource {
	return api.Resource{
		Name: r.Name, Type: r.Type, Terminal: r.Terminal, Location: r.Location, State: r.State, Error: r.Error, Session: r.Session,
		ContainerID: r.ID, Image: r.Image, RemoteUser: r.User, RemoteFolder: r.Folder, IgnoredConfig: r.Ignored,
		Users: listed(r.Users), Transitions: listed(r.Transitions),
	}
}

// AddResource implements api.Service.
func (s Service) AddResource(ctx context.Context, request api.AddResource) (api.Resource, error) {
	err := s.commitOnce(func(tx *cluster.Tx) error {
		r := container.Resource{Name: request.Name, Type: request.Type, Terminal: cmp.Or(request.Terminal, config.Local), Location: request.Location}
		_, err := s.store().Config(tx).Terminal(r.Terminal)
		if err != nil && request.Terminal == "" {
			err = fault.New(fault.Invalid, "a cluster has no terminal `local`; add --terminal. `agentsctl terminal list` shows them")
		}
		if err == nil && r.Type != container.Existing && r.Location != "" {
			r.Location, err = locate(r, request.Dir)
		}
		if err == nil {
			r, err = container.New(r, store.Resources.All(tx, ""))
		}
		if err == nil {
			store.Resources.Put(tx, r.Name, r)
			store.Announce(tx, event.ResourceAdded, s.Caller.Name, "added resource "+r.Name)
		}
		return err
	})
	if err != nil {
		return api.Resource{}, err
	}
	return s.ShowResource(ctx, api.Ref{ID: request.Name})
}

// locate resolves a resource's location, which may be relative to dir.
func locate(r container.Resource, dir string) (string, error) {
	source, err := config.ParseSource(r.Location, dir, r.Terminal)
	switch {
	case err != nil:
		return "", fault.New(fault.Invalid, "--location: %v", err)
	case source.URL == "":
		return path.Clean(source.Dir), nil
	case r.Type == container.Devcontainer:
		return "", fault.New(fault.Invalid, "the location of a devcontainer is a directory on its terminal; clone the repository there first")
	}
	return source.URL, nil
}

// ListResources implements api.Service.
func (s Service) ListResources(_ context.Context, request api.ListResources) ([]api.Resource, error) {
	return view(s, func(tx *cluster.Tx) ([]api.Resource, error) {
		list := []api.Resource{}
		for _, r := range store.Resources.Scan(tx, "") {
			if !r.Removing && (request.Session == "" || r.In(request.Session) && otherRunIn(tx, store.LoadResource(tx, r.Name), request.Session) == "") {
				list = append(list, describeResource(r))
			}
		}
		return list, nil
	})
}

func loadResource(tx *cluster.Tx, name string) (*container.Machine, error) {
	m := store.LoadResource(tx, name)
	if m.Resource.Name == "" {
		return m, container.NotFound(name)
	}
	return m, nil
}

// ShowResource implements api.Service.
func (s Service) ShowResource(_ context.Context, ref api.Ref) (api.Resource, error) {
	return view(s, func(tx *cluster.Tx) (api.Resource, error) {
		m, err := loadResource(tx, ref.ID)
		return describeResource(m.Resource), err
	})
}

// PreviewManage implements api.Service.
func (s Service) PreviewManage(_ context.Context, request api.ResourceAction) (api.Resource, error) {
	return view(s, func(tx *cluster.Tx) (api.Resource, error) {
		m, err := loadResource(tx, request.ID)
		if err == nil {
			err = m.Refusal(request.Verb)
		}
		return describeResource(m.Resource), err
	})
}

var manageFailures = map[container.Verb]string{container.Stop: "Stop failed", container.Rebuild: "Rebuild failed", container.Remove: "Remove failed"}

// ManageResource implements api.Service.
func (s Service) ManageResource(ctx context.Context, request api.ResourceAction) (api.ResourceManaged, error) {
	failed, known := manageFailures[request.Verb]
	if !known {
		return api.ResourceManaged{}, fault.New(fault.Invalid, "`verb` must be stop, rebuild or remove")
	}
	s, err := s.named(request.Intent)
	if err != nil {
		return api.ResourceManaged{}, err
	}
	var now progress
	if request.RecordsOnly && request.Verb == container.Remove {
		now.request.Done = true
		err = s.commitOnce(func(tx *cluster.Tx) error { return changeResourceIn(tx, request.ID, (*container.Machine).Forget) })
	} else {
		now, err = s.ask(ctx, request.Intent, container.Request{Verb: request.Verb, Accept: request.AcceptConfig}, "", request.Env)
	}
	switch {
	case fault.Is(err, fault.Unreachable) || fault.From(err) != nil && fault.From(err).Reason == system.TerminalRemoved:
		err = fmt.Errorf("%s: %w", failed, err)
	case now.request.Failure != "":
		err = fault.New(fault.Failed, "%s: %s", failed, now.request.Failure)
	}
	return api.ResourceManaged{Pending: api.Pending{Done: now.request.Done, Waiting: now.waiting}, Resource: describeResource(now.resource)}, err
}

func (s Service) changeResource(name string, transition func(*container.Machine) error) error {
	return unavailable(s.store().Update(func(tx *cluster.Tx) error { return changeResourceIn(tx, name, transition) }))
}

func changeResourceIn(tx *cluster.Tx, name string, transition func(*container.Machine) error) error {
	m, err := loadResource(tx, name)
	if err == nil {
		err = transition(m)
		store.SaveResource(tx, m)
	}
	return err
}

// progress is the state of a request about a resource.
type progress struct {
	resource container.Resource
	request  container.Request
	known    bool
	waiting  string
}

// ask commits a request, unless it is already committed. It then waits briefly for the request to end or to get its container. A
// request for a terminal that is down is refused, since it would otherwise be carried out later, with nobody watching.
func (s Service) ask(ctx context.Context, intent api.Intent, request container.Request, session string, env []string) (progress, error) {
	s, err := s.named(intent)
	if err := cmp.Or(err, container.CheckSession(session), s.System.Superseded()); err != nil {
		return progress{}, err
	}
	look := func(tx *cluster.Tx) (now progress, err error) {
		m, err := loadResource(tx, intent.ID)
		_, now.known = s.receipt(tx)
		now.resource, now.request = m.Resource, m.Resource.Requests[intent.Request]
		now.waiting = cmp.Or(s.System.Status.Terminal(m.Resource.Terminal).Closed(m.Resource.Terminal), fmt.Sprintf("%s is %s", intent.ID, m.Resource.State))
		switch {
		case now.known && request.Verb == container.Remove && fault.Is(err, fault.NotFound):
			now.request.Done = true // Its progress went with the record that it erased.
		case err != nil:
			return now, err
		case !now.known:
			return now, m.Refusal(request.Verb)
		case now.request.Verb == "":
			return now, fault.New(fault.Refused, "this request about %s was made too long ago for its result to be known; `agentsctl resource show %[1]s` says how things stand", intent.ID)
		}
		return now, nil
	}
	now, err := view(s, look)
	if err == nil && !now.known {
		if request.Verb != container.Remove || now.resource.State != container.Inactive {
			err = s.checkReachable(ctx, now.resource.Terminal)
		}
		if err == nil && now.resource.Terminal == config.Local {
			s.System.Envs.Set(system.KeyOfResource(intent.ID), env) // This comes before the commit, which may start the container.
		}
		if err == nil {
			err = s.commitOnce(func(tx *cluster.Tx) error {
				return changeResourceIn(tx, intent.ID, func(m *container.Machine) error { return m.Ask(intent.Request, request, session) })
			})
		}
	}
	if err != nil {
		return now, err
	}
	return poll(ctx, s, requestWait, look, func(now progress) bool { return now.request.Done || now.request.In.ID != "" })
}

// ExecInResource implements api.Service.
func (s Service) ExecInResource(ctx context.Context, request api.Exec) (api.Executed, error) {
	current, err := s.ShowConfig(ctx, api.None{})
	if err == nil && (len(request.Command) == 0 || request.Timeout < 0) {
		err = fault.New(fault.Invalid, "give a command after `--`, and a time limit that is positive")
	}
	if err != nil {
		return api.Executed{}, err
	}
	wanted := container.Request{Verb: container.Exec, Timeout: cmp.Or(request.Timeout, current.Containers.ExecTimeout.Duration)}
	now, err := s.ask(ctx, request.Intent, wanted, request.Session, request.Env)
	leave := func(m *container.Machine) error { m.Leave(request.Request); return nil }
	q := now.request
	switch {
	case err != nil:
		return api.Executed{}, err
	case q.Failure != "":
		return api.Executed{}, fault.New(fault.Failed, "the container of %s did not start: %s", request.ID, q.Failure)
	case q.In.ID == "" && request.Stop:
		return api.Executed{Pending: api.Pending{Done: true}}, s.changeResource(request.ID, leave)
	case q.In.ID == "":
		return api.Executed{Pending: api.Pending{Waiting: now.waiting}}, nil
	}
	target := s.System.Envs.Container(now.resource, current)
	target.Env = s.System.SecretsOfCommand(current, request.Env).Withhold(target.Env, now.resource.Terminal)
	var executed runner.Executed
	err = s.System.Links.Ask(ctx, now.resource.Terminal, func(conn *terminal.Conn) (err error) {
		executed, err = conn.Exec(ctx, runner.Exec{
			Container: target, ID: q.In.ID, Request: request.Request, Argv: request.Command,
			Timeout: q.Timeout, Grace: current.Runs.Grace.Duration, Stdout: max(request.Stdout, 0), Stderr: max(request.Stderr, 0), Stop: request.Stop,
		})
		return err
	})
	reply := api.Executed{Stdout: executed.Stdout, Stderr: executed.Stderr, Exit: executed.Exit, ContainerID: q.In.ID, Image: q.In.Image}
	switch refusal := fault.From(err); {
	case refusal != nil && refusal.Reason == container.Gone:
		err = s.changeResource(request.ID, func(m *container.Machine) error { m.Miss(request.Request, refusal.Message); return nil })
	case refusal != nil && refusal.Code == fault.Failed:
		err = cmp.Or(s.changeResource(request.ID, leave), err)
	case executed.Exit != nil:
		reply.Done, err = true, s.changeResource(request.ID, leave)
	}
	return reply, err
}
