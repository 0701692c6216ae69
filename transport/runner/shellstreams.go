package runner

import (
	"os"
	"sync"
	"time"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/shim"
)

const (
	// shellChunk bounds one read of a shell's output. An answer takes no further chunk once it holds that much.
	shellChunk = 32 << 10
	// shellBacklog is how many chunks may wait, in each direction, before their writer has to.
	shellBacklog = 16
	// shellWait is how long a call waits for output, or for room for its input.
	shellWait = 5 * time.Second
)

// shellStreams carries a shell's input and output over calls, any of which may be repeated.
type shellStreams struct {
	shell *shim.Attended
	// dir is the directory in which the shell was opened.
	dir string
	// silence closes the shell once its client has gone, and then closed is closed.
	silence *time.Timer
	closed  chan struct{}

	writing sync.Mutex
	taken   int
	input   chan run.ShellInput

	reading sync.Mutex
	last    run.ShellOutput
	// output is closed after its last chunk. exited is closed once exitCode is set.
	output   chan run.ShellOutput
	exited   chan struct{}
	exitCode int
}

// streamsOf begins to carry a shell's streams. It calls sweep once the shim has ended. It calls forget once the client has gone,
// whether or not the shell had ended by then.
func streamsOf(shell *shim.Attended, dir string, sweep, forget func()) *shellStreams {
	s := &shellStreams{
		shell: shell, dir: dir, closed: make(chan struct{}), exited: make(chan struct{}),
		input: make(chan run.ShellInput, shellBacklog), output: make(chan run.ShellOutput, shellBacklog),
	}
	s.silence = time.AfterFunc(run.ShellPatience, sync.OnceFunc(func() {
		forget()
		close(s.closed)
		shell.Close()
	}))
	go s.feed()
	go func() {
		s.exitCode = shell.Wait()
		sweep()
		close(s.exited)
	}()
	go func() {
		var stderr sync.WaitGroup
		if shell.Stderr != nil {
			stderr.Go(func() {
				s.drain(shell.Stderr, func(data []byte) run.ShellOutput { return run.ShellOutput{Stderr: data} })
			})
		}
		s.drain(shell.Stdout, func(data []byte) run.ShellOutput { return run.ShellOutput{Stdout: data} })
		stderr.Wait()
		<-s.exited
		close(s.output)
	}()
	return s
}

func (s *shellStreams) feed() {
	for {
		select {
		case <-s.closed:
			return
		case input := <-s.input:
			_, _ = s.shell.Stdin.Write(input.Data) // A command need not read all of its input.
			if hasTTY := s.shell.Stderr == nil; input.End && !hasTTY {
				_ = s.shell.Stdin.Close()
			}
		}
	}
}

// drain takes any error for the end, since Linux reports the end of a TTY as one.
func (s *shellStreams) drain(from *os.File, chunk func([]byte) run.ShellOutput) {
	for {
		data := make([]byte, shellChunk)
		n, err := from.Read(data)
		if err != nil {
			return
		}
		select {
		case s.output <- chunk(data[:n]):
		case <-s.closed:
			return
		}
	}
}

func (s *shellStreams) write(input run.ShellInput) (taken bool) {
	s.silence.Reset(run.ShellPatience)
	if input.Window != (run.Window{}) {
		s.shell.Resize(input.Window)
	}
	if input.HangUp {
		s.shell.HangUp()
	}
	if input.Number == 0 {
		return true
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if input.Number <= s.taken {
		return true
	}
	select {
	case s.input <- input:
		s.taken = input.Number
		return true
	case <-time.After(shellWait):
		return false
	}
}

func (s *shellStreams) read(after int) run.ShellOutput {
	s.silence.Reset(run.ShellPatience)
	s.reading.Lock()
	defer s.reading.Unlock()
	if after < s.last.Number || s.last.Ended {
		return s.last
	}
	next, hadExited := run.ShellOutput{Number: s.last.Number + 1}, s.hasExited()
	add := func(chunk run.ShellOutput, more bool) {
		next.Stdout = append(next.Stdout, chunk.Stdout...)
		next.Stderr = append(next.Stderr, chunk.Stderr...)
		next.Ended = !more
	}
	select {
	case chunk, more := <-s.output:
		add(chunk, more)
	case <-time.After(shellWait):
		if !hadExited {
			return run.ShellOutput{Number: s.last.Number}
		}
		next.Ended = true // Something that is not the shell's, such as an engine's helper, keeps the output open.
	}
	for len(s.output) > 0 && len(next.Stdout)+len(next.Stderr) < shellChunk {
		add(<-s.output, true)
	}
	if next.Ended {
		next.ExitCode = s.exitCode
	}
	s.last = next
	return next
}

func (s *shellStreams) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}
