package checkpoint

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
)

// journalFile records that an apply may have written to its source. It holds the apply's intent, and then the paths that someone
// else had already changed in the same way. Undoing the apply must leave those paths alone. Each field ends in a NUL.
const journalFile = "applying"

type journal struct {
	path   string
	intent string
	begun  bool
	theirs map[string]bool
}

func (w Workspace) openJournal(intent uint64) (*journal, error) {
	j := &journal{path: filepath.Join(w.Scratch(), journalFile), intent: strconv.FormatUint(intent, 10), theirs: map[string]bool{}}
	text, err := os.ReadFile(j.path)
	if errors.Is(err, os.ErrNotExist) {
		return j, nil
	}
	entries := strings.Split(string(text), "\x00")
	j.begun = entries[0] == j.intent
	if j.begun {
		for _, at := range entries[1:] {
			j.theirs[at] = true
		}
	}
	return j, err
}

// begin writes the journal. It must be called after d is surveyed, and before the first write to the source.
func (j *journal) begin(d *delta) error {
	if j.begun {
		return nil
	}
	text := j.intent + "\x00"
	d.walk("", func(at string, d *delta) bool {
		if !d.due && !d.entered {
			j.theirs[at], text = true, text+at+"\x00"
		}
		return d.entered
	})
	err := failpoint.Write()
	if err == nil {
		err = disk.Replace(j.path, []byte(text))
	}
	j.begun = err == nil
	return err
}
