package confine

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

// loginPeriod is short because a renewal spends the old token: until the new one has spread, other sessions cannot renew theirs.
const loginPeriod = 250 * time.Millisecond

// login is a CLI's login file, and the run's copy of it.
type login struct {
	original string
	// The copy is name, in dir. The run can put links there, so no access to the copy may leave dir.
	dir  *os.Root
	name string
	// agreed is what both last held.
	agreed []byte
}

// loginSync keeps logins equal to their copies while a run lasts.
type loginSync struct {
	logins []*login
	cancel context.CancelFunc
	done   chan struct{}
}

func syncLogins(logins []*login) *loginSync {
	ctx, cancel := context.WithCancel(context.Background())
	s := &loginSync{logins, cancel, make(chan struct{})}
	s.syncAll()
	go func() {
		defer close(s.done)
		for tick := time.Tick(loginPeriod); len(logins) > 0 && ctx.Err() == nil; s.syncAll() {
			select {
			case <-tick:
			case <-ctx.Done():
			}
		}
	}()
	return s
}

// stop returns once the run's last renewal has been kept.
func (s *loginSync) stop() {
	s.cancel()
	<-s.done
	s.syncAll()
	for _, l := range s.logins {
		_ = l.dir.Close()
	}
}

func (s *loginSync) syncAll() {
	for _, l := range s.logins {
		_ = l.sync() // It is tried again, and a CLI without a login says so itself.
	}
}

// sync takes only whole JSON, since either file may be half written. A run never logs the person in or out.
func (l *login) sync() error {
	original, err := os.ReadFile(l.original)
	if err != nil || !json.Valid(original) {
		return err
	}
	if !bytes.Equal(original, l.agreed) {
		return l.write(l.dir, l.name, original)
	}
	copied, err := l.readCopy()
	if err != nil || bytes.Equal(copied, l.agreed) || !json.Valid(copied) {
		return err
	}
	path := resolve(l.original)
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return l.write(dir, filepath.Base(path), copied)
}

func (l *login) readCopy() ([]byte, error) {
	file, err := l.dir.OpenFile(l.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(file, maxSettings))
}

// write replaces one of the two files at once.
func (l *login) write(dir *os.Root, name string, content []byte) error {
	temporary := name + "." + rand.Text()
	file, err := dir.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if dir != l.dir { // Only the real one has to survive a power cut.
		err = errors.Join(err, file.Sync())
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = dir.Rename(temporary, name)
	}
	if err != nil {
		return errors.Join(err, dir.Remove(temporary))
	}
	l.agreed = content
	return nil
}
