package checkpoint

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"agentsctl/transport/runner/disk"
)

// aliasesFile lists the trees that were copied to a workspace with some paths left out. Each entry is the hash in the
// controller's records, followed by the hash of the tree that arrived instead. A later entry overrides an earlier one.
//
// The first checkpoint has an alias too, so a comparison with it does not report the omitted paths as deleted. The controller's
// records never change, so the records of a restored backup also work. The times of a checkpoint are an entry too: see TimesOf.
const (
	aliasesFile = "aliases"
	aliasSize   = 2 * len(hash{})
)

// Aliases maps a tree's hash in the controller's records to the hash of the tree that replaces it in this workspace.
type Aliases map[string]string

// Of returns the alias of a tree, or the tree itself if it has no alias.
func (a Aliases) Of(tree string) string {
	if other, found := a[tree]; found {
		return other
	}
	return tree
}

func (w Workspace) aliasesPath() string { return filepath.Join(w.Scratch(), aliasesFile) }

// Aliases reads the workspace's aliases. It ignores a truncated last entry, whose write was never acknowledged.
func (w Workspace) Aliases() (Aliases, error) {
	data, err := disk.ReadFile(w.aliasesPath())
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	aliases := Aliases{}
	for pair := range slices.Chunk(data[:len(data)-len(data)%aliasSize], aliasSize) {
		aliases[hash(pair).String()] = hash(pair[len(hash{}):]).String()
	}
	return aliases, err
}

// resolve replaces each tree's hash with its alias in this workspace, if it has one.
func (w Workspace) resolve(trees ...*string) error {
	aliases, err := w.Aliases()
	for _, tree := range trees {
		*tree = aliases.Of(*tree)
	}
	return err
}

// compareTrees is Store.compareTrees after resolving aliases.
func (w Workspace) compareTrees(from, to string) (*delta, error) {
	if err := w.resolve(&from, &to); err != nil {
		return nil, err
	}
	return w.Store.compareTrees(from, to)
}

// Adopt durably adds aliases. The trees that they point to must have arrived.
func (w Workspace) Adopt(added Aliases) error {
	known, err := w.Aliases()
	if err != nil {
		return err
	}
	var entries []byte
	for recorded, arrived := range added {
		from, errFrom := parseHash(recorded)
		to, errTo := parseHash(arrived)
		if err := errors.Join(errFrom, errTo); err != nil {
			return err
		}
		if known.Of(recorded) != arrived {
			entries = slices.Concat(entries, from[:], to[:])
		}
	}
	if len(entries)+len(known) == 0 {
		return nil
	}
	// Sync even if there is no new entry, because an earlier writer may have died before it synced.
	file, err := os.OpenFile(w.aliasesPath(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	if _, err := file.WriteAt(entries, end-end%int64(aliasSize)); err != nil {
		return err
	}
	return errors.Join(file.Sync(), disk.Sync(w.Scratch()))
}
