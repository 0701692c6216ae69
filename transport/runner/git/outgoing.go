package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/domain/lazy"
)

var errNotForward = errors.New("the remote's branch has commits that the push lacks")

// outgoing returns the commits that a push of tip would give the remote, newest first.
func (s snapshot) outgoing(ctx context.Context, tip string, options ...string) ([]string, error) {
	return s.between(ctx, slices.Collect(maps.Values(s.origin)), []string{tip}, options...)
}

// push checks every commit that it would publish, and then pushes. Checking only the tip is not enough, since a file that a later
// commit removes still reaches the remote.
func (s snapshot) push(ctx context.Context, branch, tip string) error {
	commits, err := s.outgoing(ctx, tip)
	if err != nil {
		return err
	}
	filters, err := s.checkCommits(ctx, branch, commits)
	if err != nil {
		return err
	}
	if err := s.uploadLFS(ctx, tip, filters); err != nil {
		return err
	}
	said, err := s.online.Run(ctx, "push", "--porcelain", "--recurse-submodules=no", "--no-follow-tags", "--no-signed", "--", s.url, tip+":refs/heads/"+branch)
	if strings.Contains(said, "\t[rejected]") {
		return errNotForward
	}
	if _, why, ok := strings.Cut(said, "\t[remote rejected] "); ok && err != nil {
		why, _, _ = strings.Cut(why, "\n")
		return fmt.Errorf("%w %s", err, why)
	}
	return err
}

// checkCommits refuses commits that must stay in the sandbox. It returns the filter of each of their files that has one.
func (s snapshot) checkCommits(ctx context.Context, branch string, commits []string) (filters map[string]string, err error) {
	changes, err := s.changesOf(ctx, commits...)
	if err != nil {
		return nil, err
	}
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.mode == absentMode })
	var paths []string
	for _, c := range changes {
		paths = append(paths, c.path)
	}
	filters, err = s.filtersOf(ctx, paths)
	if err != nil {
		return nil, err
	}
	return filters, s.checkPrivate(ctx, branch, changes, filters)
}

// checkPrivate refuses commits that contain files which our own auto-commit would have held back.
func (s snapshot) checkPrivate(ctx context.Context, branch string, changes []change, filters map[string]string) error {
	refuse := func(what string, paths []checkpoint.Path, advice string) error {
		return fault.Refusal(checkpoint.UnfitToPush, "commits in %s hold %s, so nothing was pushed:%s\n"+
			"Take these out of the commits that are not yet pushed, as with `git reset` or `git rebase -i`: a further commit that removes them is not enough.%s",
			s.Dir, what, checkpoint.List(sorted(paths)), advice)
	}
	if made := s.hookFiles.committedIn(changes); len(made) > 0 {
		return refuse("what the project's hooks made to set the workspace up", made, " "+checkpoint.PushAdvice)
	}
	credentials, err := s.credentials(ctx, changes, s.origin[originRefs+branch], s.base, s.forkPoint(ctx))
	if len(credentials) > 0 {
		return refuse("new files that look like credentials", credentials, " "+checkpoint.PushAdvice)
	}
	if err != nil {
		return err
	}
	plain, err := s.unencrypted(ctx, changes, filters)
	if len(plain) > 0 {
		return refuse("files that git-crypt should have encrypted, in plain text", plain, "")
	}
	return err
}

// unencrypted returns the git-crypt files that are stored in plain text. That happens in a clone that was never unlocked, where
// the filter is not defined.
func (s snapshot) unencrypted(ctx context.Context, changes []change, filters map[string]string) (plain []checkpoint.Path, err error) {
	var secret []entry
	for _, c := range changes {
		if c.isFile() && strings.HasPrefix(filters[c.path], gitCrypt) {
			secret = append(secret, c.entry)
		}
	}
	err = s.readBlobs(ctx, secret, func(e entry, start []byte) {
		if len(start) > 0 && !bytes.HasPrefix(start, []byte("\x00GITCRYPT\x00")) {
			plain = append(plain, checkpoint.Path(e.path))
		}
	})
	return plain, err
}

// closingKeyword matches what GitHub and Gitea act on in a commit's message. Its groups are a repository and a number.
var closingKeyword = lazy.Regexp(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)\b[\s:]*` +
	`(?:(?:https?://\S+?/)?([\w.-]+/[\w.-]+)(?:[#!]|/issues/|/pulls?/)|[#!]|gh-)(\d+)`)

// checkMessages refuses commits whose merge would close or reopen any issue but own.
func (s snapshot) checkMessages(ctx context.Context, commits []string, own int) error {
	if len(commits) == 0 {
		return nil
	}
	listed, err := s.feed(ctx, strings.Join(commits, "\n")+"\n", "log", "-z", "--no-walk", "--no-show-signature", "--format=%H %B", "--stdin")
	if err != nil {
		return err
	}
	remote := strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(s.url, "/"), ".git"))
	var found strings.Builder
	for _, message := range fields(listed) {
		for _, match := range closingKeyword().FindAllStringSubmatch(message, -1) {
			if match[2] != strconv.Itoa(own) || !strings.HasSuffix(remote, strings.ToLower(match[1])) {
				fmt.Fprintf(&found, "\n  %.12s says %.100q", message, match[0])
			}
		}
	}
	if found.Len() == 0 {
		return nil
	}
	return fault.Refusal(checkpoint.UnfitToPush, "merging these commits would close or reopen other issues, so nothing was pushed:%.2000s\n"+
		"Reword each, as with `git commit --amend` or `git rebase -i`. To mention an issue, write \"see\" before its number.", found.String())
}
