package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
)

// intentFile holds a workspace's progress. It exists from the moment that the sandbox is
// whole. Its length never changes, so it can be rewritten on a full disk.
const (
	intentFile   = "intent"
	intentFormat = "%020d %c\n"
)

// progress is the last intent that was seen through in a workspace, and how that ended.
type progress struct {
	file   string
	intent uint64
	ending ending
}

type ending rune

const (
	done   ending = 'D'
	undone ending = 'U'
)

func startProgress(scratch string) error {
	if _, err := readProgress(scratch); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return disk.Replace(filepath.Join(scratch, intentFile), fmt.Appendf(nil, intentFormat, 0, done))
}

func readProgress(scratch string) (progress, error) {
	p := progress{file: filepath.Join(scratch, intentFile)}
	text, err := os.ReadFile(p.file)
	if err != nil {
		return p, err
	}
	if _, err := fmt.Sscanf(string(text), "%d %c", &p.intent, &p.ending); err != nil {
		return p, fmt.Errorf("%s is damaged (%w); write `0 D` in it", p.file, err)
	}
	return p, nil
}

// finish also makes every earlier intent a delayed copy.
func (p *progress) finish(intent uint64, how ending) error {
	if intent <= p.intent {
		return nil
	}
	failpoint.Overwrite()
	file, err := os.OpenFile(p.file, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	p.intent, p.ending = intent, how
	_, err = fmt.Fprintf(file, intentFormat, intent, how)
	return errors.Join(err, file.Sync(), file.Close())
}
