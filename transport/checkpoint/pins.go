package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"agentsctl/transport/runner/disk"
)

// pinsFile lists the trees that a workspace protects from sweeps. Each entry is a tree's hash and, in 8 bytes, the era in which
// the tree was saved. A truncated last entry was never acknowledged, and is overwritten.
const (
	pinsFile = "pins"
	pinSize  = len(hash{}) + 8
)

func (w Workspace) pinsPath() string { return filepath.Join(w.Scratch(), pinsFile) }

func (w Workspace) pinOf(tree hash) []byte { return binary.BigEndian.AppendUint64(tree[:], w.Era) }

func (w Workspace) pin(trees []hash) error {
	var entries []byte
	for _, tree := range trees {
		entries = append(entries, w.pinOf(tree)...)
	}
	if len(entries) == 0 {
		return nil
	}
	pins, err := os.OpenFile(w.pinsPath(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer pins.Close()
	end, err := pins.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	end -= end % int64(pinSize)
	// Skip the write if the last entries are the same, as after a step that changed nothing. Still sync, because the earlier
	// writer may have died before it did.
	last := make([]byte, len(entries))
	if _, err := pins.ReadAt(last, end-int64(len(last))); err != nil || !bytes.Equal(last, entries) {
		if _, err := (faulty{io.NewOffsetWriter(pins, end)}).Write(entries); err != nil {
			return err
		}
	}
	if end <= int64(len(entries)) {
		return errors.Join(pins.Sync(), disk.Sync(w.Scratch()))
	}
	return pins.Sync()
}

// readPins returns the whole entries of a pins file.
func readPins(path string) ([][]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return slices.Collect(slices.Chunk(data[:len(data)-len(data)%pinSize], pinSize)), err
}

// Release unpins the trees that were saved before this era and are not in keep. A tree saved in this era stays pinned, because
// its record may not be committed yet, and so keep could not name it.
func (w Workspace) Release(keep []string) error {
	pins, err := readPins(w.pinsPath())
	if err != nil {
		return err
	}
	aliases, err := w.Aliases()
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	for _, tree := range keep {
		kept[aliases.Of(tree)] = true
		if times, sent := aliases[TimesOf(tree)]; sent {
			kept[times] = true
		}
	}
	pins = slices.DeleteFunc(pins, func(pin []byte) bool {
		return binary.BigEndian.Uint64(pin[len(hash{}):]) < w.Era && !kept[hash(pin).String()]
	})
	for _, pin := range pins {
		delete(kept, hash(pin).String())
	}
	return w.Store.use(func() error {
		for tree := range kept { // These trees' pins were damaged, so pin them again.
			if _, err := w.Store.root(tree); err == nil {
				name, _ := parseHash(tree)
				pins = append(pins, w.pinOf(name))
			}
		}
		w.dropOrders(pins)
		return disk.Replace(w.pinsPath(), slices.Concat(pins...))
	})
}
