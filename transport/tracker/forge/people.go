package forge

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"agentsctl/domain/config"
)

const (
	// memory is how long the token's user and the repository's writers are taken to be the same.
	memory = 5 * time.Minute
	// secondLooks is how often in that time a new face has the writers read again.
	secondLooks = 3
)

// people knows who is who. Its errors are about the project, and never about one issue.
type people struct {
	project config.Project
	server  Directory
	now     func() time.Time
	// named are the accounts of the config.
	named []string

	// mu is not held during a request, which may wait long for its turn. At worst, two callers both ask.
	mu         sync.Mutex
	login      string
	loginUntil time.Time
	writers    []string
	// nonWriters were not among the writers when those were read on their account.
	nonWriters   []string
	writersUntil time.Time
}

func newPeople(project config.Project, server Directory, now func() time.Time) *people {
	return &people{project: project, server: server, now: now, named: slices.Concat(project.Assignees(), project.Trusted)}
}

// spell returns a login as the config has it, if it does.
func (p *people) spell(login string) string {
	if i := slices.IndexFunc(p.named, sameAs(login)); i >= 0 {
		return p.named[i]
	}
	return login
}

// self returns the login of the token's user.
func (p *people) self(ctx context.Context) (string, error) {
	p.mu.Lock()
	login, fresh := p.login, p.now().Before(p.loginUntil)
	p.mu.Unlock()
	if fresh {
		return login, nil
	}
	login, err := p.server.Self(ctx)
	if err != nil {
		return "", failed(p.project, "learn whose the token is", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.login, p.loginUntil = login, p.now().Add(memory)
	return login, nil
}

func (p *people) trusts(ctx context.Context, login string) (bool, error) {
	trusted := p.project.Trusted
	if len(trusted) == 0 {
		var err error
		if trusted, err = p.writersFor(ctx, login); err != nil {
			return false, err
		}
	}
	if slices.ContainsFunc(trusted, sameAs(login)) {
		return true, nil
	}
	self, err := p.self(ctx)
	return err == nil && strings.EqualFold(self, login), err
}

// writersFor returns the writers, read afresh if login may have just become one.
func (p *people) writersFor(ctx context.Context, login string) ([]string, error) {
	p.mu.Lock()
	writers, fresh := p.writers, p.now().Before(p.writersUntil)
	settled := slices.ContainsFunc(writers, sameAs(login)) || slices.ContainsFunc(p.nonWriters, sameAs(login)) ||
		len(p.nonWriters) >= secondLooks
	p.mu.Unlock()
	if fresh && settled {
		return writers, nil
	}
	writers, err := p.server.Writers(ctx)
	if err != nil {
		return nil, failed(p.project, "learn who can write to the repository", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writers = writers
	if !fresh {
		p.nonWriters, p.writersUntil = nil, p.now().Add(memory)
	}
	if !slices.ContainsFunc(writers, sameAs(login)) {
		p.nonWriters = append(p.nonWriters, login)
	}
	return writers, nil
}

func sameAs(login string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(login, other) }
}
