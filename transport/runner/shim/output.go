package shim

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"agentsctl/domain/secret"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/rundir"
)

const (
	readSize = 64 << 10
	// largestPipe limits what is read once the run is over, since a process that is not the run's may go on writing to its pipe.
	largestPipe = 4 << 20
	// fullPatience is how long a command may go on while the disk has no room for its output. If it ends by then, that output is kept.
	fullPatience, fullPause = 5 * time.Second, 50 * time.Millisecond
)

// Masking says what to keep out of a run's logs.
type Masking struct {
	Values []string
	// Events says that stdout has lines of JSON for a driver to read.
	Events bool
}

// output carries what a command prints to its logs, and masks it on the way. So no secret ever reaches the disk.
//
// The command writes to pipes. A socket would not do, because /dev/stdout cannot be opened on one.
type output struct {
	mask   secret.Mask
	relays []*relay
	// printed counts the bytes that the command has printed, whether or not they are in a log yet.
	printed atomic.Int64
	// failed is ready once a log could not be written.
	failed chan struct{}
}

// relay copies one pipe to one log.
type relay struct {
	pipe, log *os.File
	stream    *secret.Stream
	// over is set when no process of the run is left.
	over atomic.Bool
	done chan struct{}
	// unwritten is what the disk had no room for, and failure is why the log is incomplete for good. Once done is closed, anyone may use them.
	unwritten []byte
	failure   error
}

// open creates the logs, and returns the files that the command is to write to. The caller closes those.
func (o *output) open(dir rundir.Dir, masking Masking) (stdout, stderr *os.File, err error) {
	o.mask = secret.NewMask(masking.Values)
	o.failed = make(chan struct{}, 2)
	stream := o.mask.Stream()
	if masking.Events {
		stream = o.mask.Events()
	}
	stdout, err = o.add(dir.Path(rundir.StdoutFile), stream)
	if err != nil {
		return nil, nil, err
	}
	stderr, err = o.add(dir.Path(rundir.StderrFile), o.mask.Stream())
	if err != nil {
		return nil, nil, errors.Join(err, stdout.Close())
	}
	return stdout, stderr, nil
}

func (o *output) add(path string, stream *secret.Stream) (*os.File, error) {
	log, err := disk.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	if err != nil {
		return nil, err
	}
	pipe, commandsEnd, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	enlarge(commandsEnd)
	r := &relay{pipe: pipe, log: log, stream: stream, done: make(chan struct{})}
	o.relays = append(o.relays, r)
	go o.copy(r)
	return commandsEnd, nil
}

func (o *output) copy(r *relay) {
	defer close(r.done)
	part := make([]byte, readSize)
	var masked []byte
	for late := 0; late < largestPipe; {
		count := r.read(part)
		if count == 0 {
			break
		}
		if r.over.Load() {
			late += count
		}
		o.printed.Add(int64(count))
		masked = r.stream.Append(masked[:0], part[:count])
		o.write(r, masked)
	}
	o.write(r, r.stream.End(masked[:0]))
}

// write drops all output after a failure. The pipe is still read, so that the command does not block while it is being stopped.
func (o *output) write(r *relay, text []byte) {
	if r.failure != nil || len(text) == 0 {
		return
	}
	r.unwritten = append(r.unwritten, text...)
	err := r.flush()
	for began := time.Now(); disk.IsFull(err) && time.Since(began) < fullPatience; err = r.flush() {
		if r.over.Load() {
			return
		}
		time.Sleep(fullPause)
	}
	if err != nil {
		r.failure, r.unwritten = err, nil
		o.failed <- struct{}{}
	}
}

func (r *relay) flush() error {
	if len(r.unwritten) == 0 {
		return nil
	}
	written, err := r.log.Write(r.unwritten)
	if written > 0 {
		r.unwritten = append(r.unwritten[:0], r.unwritten[written:]...)
	}
	return err
}

// drain reads what is left in the pipes. It does not wait for them to be closed, because a process that the run handed them to may
// keep them for ever.
func (o *output) drain() {
	for _, r := range o.relays {
		if !r.over.Swap(true) {
			r.finish()
		}
	}
}

// flush writes what the disk had no room for. It follows drain.
func (o *output) flush() (err error) {
	for _, r := range o.relays {
		err = cmp.Or(err, r.flush())
	}
	return err
}

// close writes what is left, and closes the logs. An error means that a log is incomplete.
func (o *output) close() (failure error) {
	o.drain()
	failure = o.flush()
	for _, r := range o.relays {
		_ = r.pipe.Close()
		failure = cmp.Or(failure, r.failure, r.log.Close())
	}
	o.relays = nil
	if failure != nil {
		return fmt.Errorf("its output could not be kept: %w; free some space on the terminal's disk, or have the command print less", failure)
	}
	return nil
}
