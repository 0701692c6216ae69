package testbed

import (
	"io"

	"github.com/creack/pty"
)

// StartOnTTY starts agentsctl as a person does, on a pseudo-terminal. All that reaches
// that is the process's stdout, with each line ending in "\r\n".
func (b *Bed) StartOnTTY(args ...string) *Process {
	b.t.Helper()
	p := b.newProcess(b.Program, args)
	screen, err := pty.Start(p.cmd)
	b.check(err)
	p.screen = screen
	go func() {
		_, _ = io.Copy(&p.stdout, screen) // Linux reports the end as an error.
		p.reap()
		_ = screen.Close()
	}()
	b.started = append(b.started, p)
	return p
}

// Type presses keys on the TTY of a process.
func (p *Process) Type(keys string) {
	p.bed.t.Helper()
	_, err := p.screen.WriteString(keys)
	p.bed.check(err)
}

// Resize changes the size of that TTY.
func (p *Process) Resize(rows, columns uint16) {
	p.bed.t.Helper()
	p.bed.check(pty.Setsize(p.screen, &pty.Winsize{Rows: rows, Cols: columns}))
}
