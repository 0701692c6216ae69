package localsource

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"agentsctl/domain/config"
	"agentsctl/domain/fault"
	"agentsctl/domain/secret"
)

// git runs the person's own git in the directory. Unlike a terminal's git, it runs their hooks, and may ask for a password on their TTY.
func (d Directory) git(ctx context.Context, input []string, args ...string) (lines []string, err error) {
	var said strings.Builder
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = d.Path, d.gitEnv()
	cmd.Stdin, cmd.Stderr = strings.NewReader(strings.Join(append(input, ""), "\n")), &said
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git %s in %s: %w: %s", args[0], d.Path, err, secret.NewMask(secret.Credentials(d.Env)).Text(strings.TrimSpace(said.String())))
	}
	return strings.FieldsFunc(string(printed), func(c rune) bool { return c == '\n' }), nil
}

// Remotes returns where the repository's remotes push to, origin first. Each is listed as it is written, and as git rewrites that.
// Remotes that push to several URLs come last, since Upstream refuses them.
func (d Directory) Remotes(ctx context.Context) (remotes []config.Remote, err error) {
	names, err := d.git(ctx, nil, "remote")
	if err != nil {
		return nil, err
	}
	if i := slices.Index(names, "origin"); i > 0 {
		names = slices.Concat([]string{"origin"}, names[:i], names[i+1:])
	}
	var ambiguous []config.Remote
	for _, name := range names {
		// Each of these fails if there is no such URL.
		written, _ := d.git(ctx, nil, "config", "--get-all", "remote."+name+".pushurl")
		if len(written) == 0 {
			written, _ = d.git(ctx, nil, "config", "--get-all", "remote."+name+".url")
		}
		rewritten, _ := d.pushURLs(ctx, name)
		list := &remotes
		if len(rewritten) > 1 {
			list = &ambiguous
		}
		for _, location := range append(written, rewritten...) {
			*list = append(*list, config.RemoteAt(name, location))
		}
	}
	return slices.Compact(append(remotes, ambiguous...)), nil
}

func (d Directory) pushURLs(ctx context.Context, remote string) ([]string, error) {
	return d.git(ctx, nil, "remote", "get-url", "--push", "--all", "--", remote)
}

// pushedTo returns what to give git so that it reads the repository to which a remote pushes. That need not be the one which the
// remote fetches from.
func (d Directory) pushedTo(ctx context.Context, remote string) (string, error) {
	urls, err := d.pushURLs(ctx, remote)
	if err != nil {
		return "", err
	}
	if len(urls) != 1 {
		return "", fault.Refusal("no_remote", "%s pushes to %d URLs, and the branch is to go only to the forge; add a remote for that alone with `git remote add`", remote, len(urls))
	}
	// The name comes first, since a remote may have settings of its own, such as a proxy.
	for _, candidate := range []string{remote, urls[0]} {
		read, err := d.git(ctx, nil, "ls-remote", "--get-url", "--", candidate)
		if err != nil || slices.Equal(read, urls) {
			return candidate, err
		}
	}
	return "", fault.Refusal("no_remote", "git's `insteadOf` keeps it from reading the repository that %s pushes to; leave out --pr, and use --branch NAME", remote)
}

// Upstream is a remote of the directory's repository, as it was when it was read.
type Upstream struct {
	dir  Directory
	name string
	// location is where its branches are read.
	location string
	// tips has the commit of each of its branches.
	tips map[string]string
}

// Upstream reads the branches of the repository that a remote pushes to.
func (d Directory) Upstream(ctx context.Context, name string) (Upstream, error) {
	location, err := d.pushedTo(ctx, name)
	if err != nil {
		return Upstream{}, err
	}
	u := Upstream{dir: d, name: name, location: location, tips: map[string]string{}}
	listed, err := d.git(ctx, nil, "ls-remote", "--heads", "--", location)
	for _, line := range listed {
		commit, branch, _ := strings.Cut(line, "\trefs/heads/")
		u.tips[branch] = commit
	}
	return u, err
}

// fetch brings the commits of those of the branches that the remote has. It changes no ref.
func (u Upstream) fetch(ctx context.Context, branches ...string) error {
	var refs []string
	for _, branch := range branches {
		if tip := u.tips[branch]; tip != "" && !u.has(ctx, tip) {
			refs = append(refs, "refs/heads/"+branch)
		}
	}
	if len(refs) == 0 {
		return nil
	}
	_, err := u.dir.git(ctx, refs, "fetch", "--quiet", "--no-write-fetch-head", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-auto-gc", "--refmap=", "--stdin", "--", u.location)
	return err
}

func (u Upstream) has(ctx context.Context, commit string) bool {
	_, err := u.dir.git(ctx, nil, "cat-file", "-e", "--end-of-options", commit+"^{commit}")
	return err == nil
}

// commits describes those that lead to tip and to none of others, newest first. Any of others may be missing.
func (u Upstream) commits(ctx context.Context, tip string, others ...string) ([]string, error) {
	if !u.has(ctx, tip) {
		return nil, fault.New(fault.Refused, "%s lacks commit %.12s of the plan; run this in the checkout that the plan was made from", u.dir.Path, tip)
	}
	revisions := []string{tip}
	for _, other := range others {
		revisions = append(revisions, "^"+other)
	}
	return u.dir.git(ctx, revisions, "rev-list", "--oneline", "--abbrev=12", "--ignore-missing", "--stdin")
}

// unpushed describes the commits that lead to tip, and that no branch of the remote has.
func (u Upstream) unpushed(ctx context.Context, tip string) ([]string, error) {
	branches, tips := slices.Collect(maps.Keys(u.tips)), slices.Collect(maps.Values(u.tips))
	commits, err := u.commits(ctx, tip, tips...)
	if err != nil || len(commits) == 0 {
		return nil, err
	}
	// They may be behind a tip that the repository has yet to fetch.
	if err := u.fetch(ctx, branches...); err != nil {
		return nil, err
	}
	return u.commits(ctx, tip, tips...)
}

func (u Upstream) errUnpushed(commits []string) error {
	const shown = 10
	return fault.Refusal("unpushed", "the plan's work is built on commits of yours that %s does not have, and a pull request would publish them:\n  %s\n"+
		"Push them first, to any branch. Or leave out --pr, and use --branch NAME, which pushes nothing.", u.name, strings.Join(commits[:min(len(commits), shown)], "\n  "))
}

// CheckStart refuses a plan that began on commits which are not pushed. It counts those that are pushed, but that base lacks.
func (u Upstream) CheckStart(ctx context.Context, began, base string) (beyondBase int, err error) {
	unpushed, err := u.unpushed(ctx, began)
	if len(unpushed) > 0 {
		return 0, u.errUnpushed(unpushed)
	}
	if err != nil || u.tips[base] == "" {
		return 0, err
	}
	if err := u.fetch(ctx, base); err != nil {
		return 0, err
	}
	beyond, err := u.commits(ctx, began, u.tips[base])
	return len(beyond), err
}

// CheckBranch refuses a branch that the remote has, unless that holds commit. Commit is empty while it is yet to be made.
func (u Upstream) CheckBranch(ctx context.Context, branch, commit string) error {
	tip := u.tips[branch]
	if tip == "" {
		return nil
	}
	taken := fault.Refusal("conflict", "%s already has a branch %s without the plan's work, and that is never moved; name another with --branch", u.name, branch)
	if commit == "" {
		return taken
	}
	if err := u.fetch(ctx, branch); err != nil {
		return err
	}
	lacking, err := u.commits(ctx, commit, tip)
	if len(lacking) > 0 {
		return fault.Refusal("conflict", "%s already has a branch %s without the plan's work, and that is never moved; push the work to it yourself", u.name, branch)
	}
	return err
}

// Push gives the remote a new branch at commit, and so nothing that a person has since added to the local branch. Repeating it changes nothing.
func (u Upstream) Push(ctx context.Context, branch, commit string) error {
	if err := u.CheckBranch(ctx, branch, commit); err != nil || u.tips[branch] != "" {
		return err
	}
	if err := u.checkOnlyPlans(ctx, branch, commit); err != nil {
		return err
	}
	_, err := u.dir.git(ctx, nil, "push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", u.name, commit+":refs/heads/"+branch)
	return err
}

// checkOnlyPlans refuses a tip that leads to unpushed commits of the person's other refs, as after a step has merged one of those.
// A ref that is at the tip or beyond it counts too, since a step may have fast-forwarded to it.
func (u Upstream) checkOnlyPlans(ctx context.Context, branch, tip string) error {
	refs, err := u.dir.git(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)")
	if err != nil {
		return err
	}
	var theirs []string
	for _, ref := range refs {
		if commit, name, _ := strings.Cut(ref, " "); name != "refs/heads/"+branch {
			theirs = append(theirs, commit)
		}
	}
	own, err := u.commits(ctx, tip, theirs...)
	if err != nil {
		return err
	}
	others := func(commits []string) []string {
		return slices.DeleteFunc(commits, func(commit string) bool { return slices.Contains(own, commit) })
	}
	unpushed, err := u.commits(ctx, tip, slices.Collect(maps.Values(u.tips))...)
	if err != nil || len(others(unpushed)) == 0 {
		return err
	}
	unpushed, err = u.unpushed(ctx, tip)
	if unpushed = others(unpushed); len(unpushed) > 0 {
		return u.errUnpushed(unpushed)
	}
	return err
}
