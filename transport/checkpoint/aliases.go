package checkpoint

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"agentsctl/transport/runner/disk"
)

// aliasesFile lists the trees that came to a workspace with paths left out. Each entry is the hash that the
// controller's records have, then that of the tree which arrived in its place. A later entry overrides an earlier one.
//
// The first checkpoint is among them, so nothing that is measured from it takes a path that stayed behind for deleted.
// No record changes, so those of a restored backup fit too.
const (
	aliasesFile = "aliases"
	aliasSize   = 2 * len(hash{})
)

// Aliases maps trees, as the records name them, to those that stand for them.
type Aliases map[string]string

// Of returns the tree itself, unless another stands for it.
func (a Aliases) Of(tree string) string {
	if other, found := a[tree]; found {
		return other
	}
	return tree
}

func (w Workspace) aliasesPath() string { return filepath.Join(w.Scratch(), aliasesFile) }

// Aliases returns the workspace's. A last entry that is cut short was never reported to anyone.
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

// resolve replaces each name with that of the tree which this workspace has for it.
func (w Workspace) resolve(trees ...*string) error {
	aliases, err := w.Aliases()
	for _, tree := range trees {
		*tree = aliases.Of(*tree)
	}
	return err
}

// compareTrees is the store's, for trees as the records name them.
func (w Workspace) compareTrees(from, to string) (*delta, error) {
	if err := w.resolve(&from, &to); err != nil {
		return nil, err
	}
	return w.Store.compareTrees(from, to)
}

// Adopt durably adds aliases, whose trees have arrived.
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
	// With nothing new the syncs stay: the writer may have died before them.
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
