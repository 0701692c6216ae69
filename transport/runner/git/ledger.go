package git

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/transport/runner/disk"
)

const ledgerFile = "branch-ledger"

// ledger is what is known of a sandbox's dealings with its remote. It is kept outside the
// sandbox, because a rollback there takes nothing back from the remote.
type ledger struct {
	// Ours are the commits that were pushed from here, or were about to be. All others are people's.
	Ours []string `json:"ours,omitempty"`
	// Leftovers are the commits that we made of uncommitted work.
	Leftovers []string `json:"leftovers,omitempty"`
	// Seen has the commits at which the base branch and our own have stood, by name.
	Seen map[string][]string `json:"seen"`
	// Told maps each commit that was left on another ref to the call that told the agent of it.
	Told map[string]string `json:"told"`
}

// readLedger reports false, with an empty one, if there is none yet.
func (b Branch) readLedger() (l ledger, found bool, err error) {
	l = ledger{Seen: map[string][]string{}, Told: map[string]string{}}
	name := filepath.Join(b.Records, ledgerFile)
	content, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return l, false, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &l)
	}
	if err != nil {
		return l, false, fmt.Errorf("reading %s: %w; remove that file, and try again", name, err)
	}
	return l, true, nil
}

func (y *syncer) saveLedger() error {
	content, err := json.Marshal(y.ledger)
	if err != nil {
		return err
	}
	return disk.Replace(filepath.Join(y.branch.Records, ledgerFile), content)
}

// openLedger also starts one for a sandbox that has pushed without it, as on a terminal that was since lost.
// Only the committer then tells our commits from other people's.
func (y *syncer) openLedger(ctx context.Context) (err error) {
	var found bool
	if y.ledger, found, err = y.branch.readLedger(); err != nil || found || !y.has(ctx, y.Pushed) {
		return err
	}
	us, err := y.identified(ctx).Run(ctx, "var", "GIT_COMMITTER_IDENT")
	if err != nil {
		return err
	}
	us = us[:strings.LastIndex(us, ">")+1]
	y.ledger.Ours, err = y.between(ctx, []string{y.branch.Base, y.baseTip()}, []string{y.Pushed}, "--fixed-strings", "--committer="+us)
	return err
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
