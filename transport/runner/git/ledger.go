package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/lazy"
	"agentsctl/transport/runner/disk"
)

const ledgerFile = "branch-ledger"

// ledger records what a sandbox has exchanged with its remote. It is kept outside the sandbox, because a rollback of the sandbox
// undoes nothing on the remote.
type ledger struct {
	// Ours are the commits that were made here. Every other commit counts as another person's, unless it matches one of
	// Fingerprints, and so is a copy of a commit that was written here. A commit that was only copied here, as by a rebase, gets
	// no fingerprint, since its original may be another person's.
	Ours         []string `json:"ours,omitempty"`
	Fingerprints []string `json:"fingerprints,omitempty"`
	// Rewritten are commits that were replaced before they were pushed.
	Rewritten []string `json:"rewritten,omitempty"`
	// Unpushed are the untracked files that we have auto-committed since the last push.
	Unpushed []checkpoint.Path `json:"unpushed,omitempty"`
	// Kept describes the commits that stayed on the branch when the rest was taken back. Its key is the
	// commit that was last pushed before that.
	Kept map[string][]string `json:"kept"`
	// AutoCommits are the commits that we made of uncommitted work.
	AutoCommits []string `json:"leftovers,omitempty"`
	// Seen maps the names of the base branch and our branch to the tips that each has had.
	Seen map[string][]string `json:"seen"`
	// Gone are former tips of the remote's branches, which a deletion or a force-push has removed.
	Gone []string `json:"gone,omitempty"`
	// Told maps each commit that was left on another ref to the call that told the agent of it.
	Told map[string]string `json:"told"`
}

// readLedger returns an empty ledger if there is none yet.
func (b Branch) readLedger() (l ledger, err error) {
	l = ledger{Seen: map[string][]string{}, Told: map[string]string{}, Kept: map[string][]string{}}
	name := filepath.Join(b.Records, ledgerFile)
	content, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &l)
	}
	if err != nil {
		return l, fmt.Errorf("reading %s: %w; remove that file, and try again", name, err)
	}
	return l, nil
}

func (y *syncer) saveLedger() error {
	content, err := json.Marshal(y.ledger)
	if err != nil {
		return err
	}
	return disk.Replace(filepath.Join(y.branch.Records, ledgerFile), content)
}

func (l *ledger) noteUnpushed(files []string) {
	for _, at := range files {
		l.Unpushed = append(l.Unpushed, checkpoint.Path(at))
	}
}

// writtenHere matches the line of a reflog for a commit that was written, and not fetched, copied or checked out.
var writtenHere = lazy.Regexp(`(?m)^\w+ (\w+) [^\t]*\t(commit( \(initial\)| \(merge\))?:|revert:|[^:]*: Merge made by)`)

// openLedger reads the ledger, and adds our commits that it does not list: those that an agent pushed itself, and those from
// before this ledger existed, as when a terminal was lost.
func (y *syncer) openLedger(ctx context.Context) (err error) {
	y.ledger, err = y.branch.readLedger()
	if err != nil {
		return err
	}
	y.signatures, err = readSignatures(y.branch.Records)
	if err != nil {
		return err
	}
	var made []string
	if len(y.ledger.Seen) == 0 && y.Pushed != "" {
		made, err = y.between(ctx, []string{y.branch.Base, y.baseTip()}, []string{y.Pushed}, "--fixed-strings", "--grep="+checkpoint.LeftUncommitted)
	}
	for _, match := range writtenHere().FindAllStringSubmatch(y.dir.text("logs/HEAD"), -1) {
		made = append(made, match[1])
	}
	if err != nil {
		return err
	}
	return y.noteWritten(ctx, made)
}

func (y *syncer) noteWritten(ctx context.Context, commits []string) error {
	for _, commit := range commits {
		if !isName(commit) || slices.Contains(y.ledger.Ours, commit) {
			continue
		}
		y.ledger.Ours = append(y.ledger.Ours, commit)
		// A reflog can name a commit that has been pruned.
		if fingerprint, _ := y.fingerprint(ctx, commit); fingerprint != "" {
			y.ledger.Fingerprints = append(y.ledger.Fingerprints, fingerprint)
		}
	}
	return ctx.Err()
}

func (y *syncer) isOurs(ctx context.Context, commit string) (bool, error) {
	if slices.Contains(y.ledger.Ours, commit) {
		return true, nil
	}
	fingerprint, err := y.fingerprint(ctx, commit)
	return slices.Contains(y.ledger.Fingerprints, fingerprint), err
}

// fingerprint is the same for a commit and its copy by a rebase, unless that changed one of its files. It is empty for an empty commit.
func (g Git) fingerprint(ctx context.Context, commit string) (string, error) {
	changes, err := g.changesOf(ctx, commit)
	if err != nil || len(changes) == 0 {
		return "", err
	}
	authored, err := g.Run(ctx, "log", "-1", "--no-show-signature", "--format=%ae %at %s", commit)
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%s %q", authored, changes))), err
}

// withNew adds to a list the commits that it lacks.
func withNew(list []string, commits ...string) []string {
	for _, commit := range commits {
		if isName(commit) && !slices.Contains(list, commit) {
			list = append(list, commit)
		}
	}
	return list
}
