package notify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"agentsctl/domain/notice"
	"agentsctl/domain/secret"
	"agentsctl/transport/readable"
	"agentsctl/transport/runner/disk"
	"agentsctl/transport/runner/process"
	"agentsctl/transport/runner/script"
)

// Command is a receiver that is a shell line on this machine.
type Command struct {
	Line, Dir string
	Env       []string
	// Hide masks the config's secrets in what the command prints.
	Hide func(string) string
}

// Send returns nil if the command succeeded. The notice is only ever its input, so no text of an agent's can reach the shell.
func (c Command) Send(ctx context.Context, n notice.Notice) *notice.Failure {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	dir := disk.ExpandHome(c.Dir)
	if _, err := os.Stat(dir); err != nil { // A cluster's node need not have the directory that the config was applied from.
		dir = "/"
	}
	var stderr head
	cmd := process.Command(ctx, c.Env, dir, script.ForAgent([]string{"/bin/sh", "-c", c.Line}))
	cmd.Stdin = bytes.NewReader(jsonLine(n))
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	switch err := process.RunTied(cmd); {
	case err == nil, errors.Is(err, exec.ErrWaitDelay): // It may leave a process behind that holds its output open.
		return nil
	case ctx.Err() != nil:
		return &notice.Failure{Reason: fmt.Sprintf("it was stopped after %s", timeout), Refused: true}
	default:
		return &notice.Failure{Reason: strings.TrimSuffix(fmt.Sprintf("it failed with %v: %s", err, c.quote(stderr)), ": "), Refused: true}
	}
}

var anyURL = regexp.MustCompile(`(?i)https?://\S+`)

// quote returns the last line of a command's errors. A command such as curl may print a secret address, so URLs are masked too.
func (c Command) quote(stderr head) string {
	if len(stderr) == maxStderr { // The end may be a part of a secret, which no mask would find.
		return ""
	}
	text := secret.NewMask(secret.Credentials(c.Env)).Text(c.Hide(string(stderr)))
	text = strings.TrimSpace(anyURL.ReplaceAllString(readable.Text(text), "***"))
	return readable.Clip(text[strings.LastIndexByte(text, '\n')+1:], 200)
}

const maxStderr = 64 << 10

// head keeps the first maxStderr bytes that are written to it.
type head []byte

func (h *head) Write(part []byte) (int, error) {
	*h = append(*h, part[:min(len(part), maxStderr-len(*h))]...)
	return len(part), nil
}
