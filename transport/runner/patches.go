package runner

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"agentsctl/domain/checkpoint"
	"agentsctl/domain/fault"
	"agentsctl/transport/runner/disk"
)

const (
	// patchChunk bounds a reply, and so the memory that a patch of any size takes.
	patchChunk = 1 << 20
	// patchPatience is how long a patch waits for its reader, who may be in a pager.
	patchPatience = 10 * time.Minute
)

// patches holds unified diffs while they are read. Their files are unlinked, so nothing is left behind when the runner ends.
type patches struct{ open sync.Map }

type spooled struct {
	file   *os.File
	expiry *time.Timer
}

// spool calls compare, with a file to write to if a patch is wanted.
func (p *patches) spool(dir string, wanted bool, compare func(patch io.Writer) (checkpoint.Comparison, error)) (c Compared, err error) {
	if !wanted {
		c.Comparison, err = compare(nil)
		return c, err
	}
	file, err := disk.OpenUnlinked(dir)
	if err != nil {
		return c, err
	}
	c.Comparison, err = compare(file)
	if err != nil {
		return c, errors.Join(err, file.Close())
	}
	name := rand.Text()
	p.open.Store(name, spooled{file, time.AfterFunc(patchPatience, func() { p.forget(name) })})
	c.Patch = name
	return c, nil
}

func (p *patches) forget(name string) {
	stored, _ := p.open.LoadAndDelete(name)
	if patch, found := stored.(spooled); found {
		patch.expiry.Stop()
		_ = patch.file.Close()
	}
}

// ReadPatch implements Client.ReadPatch.
func (s *Service) ReadPatch(read ReadPatch, reply *Reply[[]byte]) error {
	stored, _ := s.patches.open.Load(read.Patch)
	patch, found := stored.(spooled)
	if !found {
		return reply.set(nil, fault.New(fault.NotFound, "the terminal no longer has the rest of this diff; ask for it again"))
	}
	patch.expiry.Reset(patchPatience)
	data, err := io.ReadAll(io.NewSectionReader(patch.file, read.Offset, patchChunk))
	if len(data) == 0 {
		s.patches.forget(read.Patch)
	}
	return reply.set(data, err)
}
