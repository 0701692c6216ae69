package cluster

import (
	"errors"
	"io"
	"os"
)

// spool returns a temporary file that is already unlinked, so that a crash leaves nothing behind.
func (n *Node) spool() (*os.File, error) {
	dir := n.dir
	if n.disk.room() != Enough { // A backup is most wanted just then.
		dir = os.TempDir()
	}
	file, err := os.CreateTemp(dir, "spool-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

// Backup returns a snapshot of the store as it is now, to be read and closed. Writes go on meanwhile.
func (l *Leader) Backup() (io.ReadCloser, error) {
	file, err := l.spool()
	if err != nil {
		return nil, err
	}
	err = l.View(func(tx *Tx) error {
		stored, err := readMeta(tx.view)
		return errors.Join(err, snapshot{tx.view, stored}.write(file))
	})
	if _, rewound := file.Seek(0, io.SeekStart); err != nil || rewound != nil {
		return nil, errors.Join(err, rewound, file.Close())
	}
	return file, nil
}
