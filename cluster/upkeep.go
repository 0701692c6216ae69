package cluster

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

const (
	// automaticBackup is what a salvage falls back on, if the state and the snapshots are lost together with the log.
	automaticBackup = "automatic.backup"
	backupEvery     = 15 * time.Minute
	upkeepEvery     = time.Second
	// noteShown is how long a node goes on telling of damage that it has made good.
	noteShown = time.Hour
)

// keepUp looks after the reserve, and after the copies that outlast a damaged log, until ctx ends.
func (n *Node) keepUp(ctx context.Context) {
	var synced uint64
	for tick := time.Tick(upkeepEvery); ctx.Err() == nil; {
		if n.disk.room() == Enough {
			n.disk.reserve()
		}
		select {
		case <-tick:
			if applied := n.raft.AppliedIndex(); applied != synced && n.disk.room() != None {
				n.fsm.sync()
				synced = applied
			}
			n.backUpIfDue()
		case <-ctx.Done():
		}
	}
}

// backUpIfDue replaces the automatic backup if that is old, and the store has changed since it was made.
func (n *Node) backUpIfDue() {
	path := filepath.Join(n.dir, automaticBackup)
	if last, err := os.Stat(path); err == nil && time.Since(last.ModTime()).Abs() < backupEvery {
		return
	}
	stored, err := readMeta(n.fsm.db)
	if err != nil || stored.Applied == n.backedUp || n.refusal() != nil || n.disk.room() != Enough {
		return
	}
	n.backedUp = stored.Applied // One that fails is tried again after the next change.
	content := streamOf(func(to io.Writer) error { return writeSnapshot(n.fsm.db, to) })
	defer content.Close()
	if err := replaceFile(path, content); err != nil {
		n.config.Logger.Warn("no automatic backup was written", "error", err)
	}
}

// note is something that a node tells people for a while.
type note struct {
	text string
	at   time.Time
}

// NoteRebuilt has the node tell of the damage for which it was opened again, if there was any.
func (n *Node) NoteRebuilt(damage error) {
	if damage == nil {
		return
	}
	now := time.Now()
	n.note.Store(&note{fmt.Sprintf("%v; it was rebuilt from the log at %s, and nothing was lost, but check that disk", damage, now.UTC().Format(time.DateTime+" MST")), now})
}

// Troubles returns what people should know about this node's storage.
func (n *Node) Troubles() (troubles []string) {
	if n.disk.room() != Enough {
		troubles = append(troubles, n.disk.errFull().Error())
	}
	if last := n.note.Load(); last != nil && time.Since(last.at) < noteShown {
		troubles = append(troubles, last.text)
	}
	return troubles
}
