package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/transport/runner/disk"
)

const signaturesFile = "signed-commits"

// signatures maps each commit that we have signed to its signed copy. No two signatures are alike, so this is what makes a commit
// have only one copy. Like the ledger it is kept outside the sandbox, where a rollback may bring the originals back.
type signatures map[string]signedCopy

type signedCopy struct {
	Commit string `json:"commit"`
	// Object is the whole commit, since neither the sandbox nor the remote is sure to keep it.
	Object []byte `json:"object"`
	Pushed bool   `json:"pushed,omitempty"`
}

func readSignatures(records string) (signatures, error) {
	known, name := signatures{}, filepath.Join(records, signaturesFile)
	content, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return known, nil
	}
	if err == nil {
		err = json.Unmarshal(content, &known)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w; remove that file, and try again", name, err)
	}
	return known, nil
}

func (s signatures) save(records string) error {
	content, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return disk.Replace(filepath.Join(records, signaturesFile), content)
}

// pushed returns the originals whose copies have reached the remote.
func (s signatures) pushed() (originals []string) {
	for original, signed := range s {
		if signed.Pushed {
			originals = append(originals, original)
		}
	}
	return originals
}

// unpushedIn returns the originals whose copies tip contains, and which are not yet noted as pushed.
func (s signatures) unpushedIn(ctx context.Context, g Git, tip string) (originals []string, err error) {
	var copies []string
	for _, signed := range s {
		if !signed.Pushed {
			copies = append(copies, signed.Commit)
		}
	}
	if len(copies) == 0 {
		return nil, nil
	}
	present, err := g.between(ctx, nil, copies, "--no-walk")
	if err != nil {
		return nil, err
	}
	outside, err := g.between(ctx, []string{tip}, present)
	for original, signed := range s {
		if slices.Contains(present, signed.Commit) && !slices.Contains(outside, signed.Commit) {
			originals = append(originals, original)
		}
	}
	return originals, err
}

// notePushed records that the remote has tip, so that the originals of the copies in it no longer count as unique work.
func (s signatures) notePushed(ctx context.Context, g Git, records, tip string) error {
	originals, err := s.unpushedIn(ctx, g, tip)
	if err != nil || len(originals) == 0 {
		return err
	}
	for _, original := range originals {
		signed := s[original]
		signed.Pushed = true
		s[original] = signed
	}
	return s.save(records)
}
