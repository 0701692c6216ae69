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
	// peopleTTL is how long the token's user and the repository's writers are cached.
	peopleTTL = 5 * time.Minute
	// maxWriterRereads limits how often, within that time, an unknown login causes the writers to be read again.
	maxWriterRereads = 3
)

// people caches the token's user, and decides which accounts are trusted. Its errors are about the project, and never about one
// issue.
type people struct {
	project config.Project
	server  Directory
	now     func() time.Time
	// named lists the accounts that the config names.
	named []string

	// mu is not held during a request, which may wait long for its turn. At worst, two callers both ask.
	mu         sync.Mutex
	login      string
	loginUntil time.Time
	writers    []string
	// nonWriters lists the logins that caused the writers to be read, and were not among them.
	nonWriters   []string
	writersUntil time.Time
}

func newPeople(project config.Project, server Directory, now func() time.Time) *people {
	return &people{project: project, server: server, now: now, named: slices.Concat(project.Assignees(), project.Trusted)}
}

// spell returns a login in the case that the config uses. A login that is not in the config is returned unchanged.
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
	p.login, p.loginUntil = login, p.now().Add(peopleTTL)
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
		len(p.nonWriters) >= maxWriterRereads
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
		p.nonWriters, p.writersUntil = nil, p.now().Add(peopleTTL)
	}
	if !slices.ContainsFunc(writers, sameAs(login)) {
		p.nonWriters = append(p.nonWriters, login)
	}
	return writers, nil
}

func sameAs(login string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(login, other) }
}
