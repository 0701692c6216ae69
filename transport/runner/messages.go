package runner

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"agentsctl/domain/run"
	"agentsctl/transport/runner/disk"
)

// A plan's runs find the messages of earlier steps in the directory that run.StepsVariable names. The files are not synced: after a
// crash of the terminal there is a new connection, whose first launch brings them all again.

// notesDir has a directory for each plan, with what its steps leave for one another.
const notesDir = "notes"

const maxFileName = 255

func (s *Service) messagesDir(owner string) string { return s.root.path(notesDir, owner, "steps") }

// messagesEnv returns the variable for a run on the host.
func (s *Service) messagesEnv(launch Launch) []string {
	if launch.Messages == nil {
		return nil
	}
	return []string{run.StepsVariable + "=" + s.messagesDir(launch.Run.Owner)}
}

// keepMessages brings the directory up to date. A late copy of a launch leaves it alone, since a later run may be reading it.
func (s *Service) keepMessages(launch Launch) error {
	if launch.Messages == nil || s.root.runDir(launch.Run.Dir()).Taken() {
		return nil
	}
	dir := s.messagesDir(launch.Run.Owner)
	if launch.Messages.All {
		if err := disk.RemoveAll(dir); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for _, message := range launch.Messages.New {
		name := strings.ReplaceAll(message.Step, "/", "%2F")
		if name == "." || name == ".." || len(name) > maxFileName || !disk.CanName(name) {
			continue
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(asLines(message.Text)), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// asLines ends a text with a newline, without which a script's `read` would miss its last line.
func asLines(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// receiveFiles replaces the directory $1 with the files on its input: for each, a line with its name and one with its escaped content.
// A container that has nowhere to put them can still run steps that do not need them.
const receiveFiles = `umask 077; rm -rf "$1"; mkdir -p "$1" && cd "$1" || { cat >/dev/null; exit 0; }
while IFS= read -r name && IFS= read -r text; do printf %b "$text" >"./$name" || exit; done`

var escapeForPrintf = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\x00", `\0000`)

// sendMessages copies the directory into a container, and returns the variable for a run there.
func (s *Service) sendMessages(ctx context.Context, way containerAccess, launch Launch) ([]string, error) {
	if launch.Messages == nil {
		return nil, nil
	}
	from, to := s.messagesDir(launch.Run.Owner), path.Join(way.tempDir(), "agentsctl-steps-"+launch.Run.Owner)
	entries, err := os.ReadDir(from)
	var files strings.Builder
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(from, entry.Name()))
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&files, "%s\n%s\n", entry.Name(), escapeForPrintf.Replace(string(text)))
	}
	// A plan's first run has no message to get, nor an old one to be rid of.
	if err == nil && (len(entries) > 0 || launch.Run.Number > 1) {
		err = way.feed(ctx, strings.NewReader(files.String()), receiveFiles, to)
	}
	return []string{run.StepsVariable + "=" + to}, err
}
