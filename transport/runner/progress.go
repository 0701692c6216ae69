package runner

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"agentsctl/transport/failpoint"
	"agentsctl/transport/runner/disk"
)

// intentFile holds a workspace's progress. It exists from the moment that the sandbox is complete. Its length never changes, so
// it can be rewritten on a full disk, and it ends in a checksum.
const (
	intentFile   = "intent"
	intentFormat = "%020d %c %020d %08x\n"
)

// progress is the last intent that was completed in a workspace, and how it ended.
type progress struct {
	file   string
	intent uint64
	ending ending
	// requested is the last intent of a rollback or an apply.
	requested uint64
}

type ending rune

const (
	done   ending = 'D'
	undone ending = 'U'
)

// errOvertaken is the error for a delayed duplicate of a call. Normally nobody is still waiting for that reply.
var errOvertaken = errors.New("the sandbox has seen a later change than this one, so the controller's store may be an old copy; start afresh: run a plan's file again, or for an issue, `agentsctl issue forget KEY`")

func startProgress(scratch string) error {
	if _, err := readProgress(scratch); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return disk.Replace(filepath.Join(scratch, intentFile), progress{ending: done}.line())
}

func readProgress(scratch string) (progress, error) {
	p := progress{file: filepath.Join(scratch, intentFile)}
	text, err := os.ReadFile(p.file)
	if err != nil {
		return p, err
	}
	// Trusting a damaged number could skip a change. Resetting it can only repeat a change, which is safe.
	if _, err := fmt.Sscanf(string(text), "%d %c %d", &p.intent, &p.ending, &p.requested); err != nil || !bytes.Equal(text, p.line()) {
		p.intent = 0
		p.ending = done
		p.requested = 0
	}
	return p, nil
}

func (p progress) line() []byte {
	return fmt.Appendf(nil, intentFormat, p.intent, p.ending, p.requested, crc32.ChecksumIEEE(fmt.Append(nil, p.intent, p.ending, p.requested)))
}

// claimIntent refuses a delayed duplicate of a call. Otherwise it records the intent, so that an earlier call that is still in
// transit is refused later.
func (p *progress) claimIntent(intent uint64) error {
	if intent < p.intent {
		return errOvertaken
	}
	return p.finish(intent, done)
}

func (p *progress) finishRequest(intent uint64, how ending) error {
	p.requested = max(p.requested, intent)
	return p.finish(intent, how)
}

// finish records that an intent has ended. From then on, a call with an earlier intent counts as a delayed duplicate.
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
	_, err = file.Write(p.line())
	return errors.Join(err, file.Sync(), file.Close())
}
