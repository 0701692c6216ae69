package store

import (
	"slices"
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/container"
	"agentsctl/domain/issue"
)

// itemsInBatch keeps an entry of the log small, however many items change at once.
const itemsInBatch = 100

type storedIssue struct{ stored }

func (i storedIssue) Pinned() issue.Text {
	text, _ := Pinned.Get(i.tx, i.id)
	return text
}

func (i storedIssue) Day(project, date string) issue.Day {
	day, _ := Days.Get(i.tx, ID(project, date))
	return day
}

// OfProject is the prefix of a project's keys or, given none, of all.
func OfProject(name string) string {
	if name == "" {
		return ""
	}
	return name + "-"
}

// LoadIssue returns a machine that holds an item and its run; empty if there is no such item.
func (s Store) LoadIssue(tx *cluster.Tx, key string) *issue.Machine {
	m := &issue.Machine{Stored: storedIssue{stored{s, tx, key}}, Now: time.Now().UTC()}
	m.Issue, _ = Issues.Get(tx, key)
	if r, has := Runs.Get(tx, ID(m.Issue.Terminal, key)); has {
		m.Run = &r
	}
	return m
}

// SaveIssue writes all that a machine's transitions changed.
func SaveIssue(tx *cluster.Tx, m *issue.Machine) {
	i, changes := m.Issue, m.Changes
	if i.Key == "" {
		return
	}
	if before, _ := Issues.Get(tx, i.Key); m.Run == nil || before.Terminal != i.Terminal {
		Runs.Delete(tx, ID(before.Terminal, i.Key))
	}
	if Issues.Put(tx, i.Key, i); changes.Command == nil && i.Turn == nil {
		Commands.Delete(tx, i.Key)
	}
	putRuns(tx, i.Key, changes.Finished, m.Run, changes.Command)
	if m.UsesContainers() {
		useContainer(tx, m.Run, i.Workspace().Dir, "")
	} else {
		releaseContainers(tx, i.Key)
	}
	if digest, live := m.Digest(); live {
		LiveIssues.Put(tx, i.Key, digest)
	} else {
		LiveIssues.Delete(tx, i.Key)
	}
	if putCheckpoints(tx, changes.Checkpoint, changes.Dropped, m.Mirror); changes.Pinned != nil {
		Pinned.Put(tx, i.Key, *changes.Pinned)
	}
	for _, terminal := range changes.Vouched.Terminals {
		liftAuthHold(tx, terminal, changes.Vouched.Agent)
	}
	if limited := changes.Unlimited; limited != nil {
		Holds.Delete(tx, ID(limited.Terminal, limited.Agent))
	}
	if day := changes.Day; day != nil {
		Days.Put(tx, ID(i.Project, day.Date), *day)
	}
	if changes.Freed != "" {
		freeWorkspace(tx, i.Key, changes.Freed)
	}
	if changes.Erased {
		eraseOwner(tx, i.Key)
		Pinned.Delete(tx, i.Key)
	}
	putLasting(tx, i.Key, i.Errand.Receipt, changes.Leftovers, changes.Events)
}

func freeWorkspace(tx *cluster.Tx, key, workspace string) {
	for id, record := range Checkpoints.Scan(tx, Under(key)) {
		if record.Workspace == workspace {
			Checkpoints.Delete(tx, id)
		}
	}
	if _, has := Resources.Get(tx, container.Own.Resource(workspace)); has {
		changeRecord(tx, container.Own.Resource(workspace), (*container.Machine).Drop)
	}
}

// ChangeIssues commits a transition of each of some items, in their order. Like any, it may be called again.
func (s Store) ChangeIssues(keys []string, transition func(key string, m *issue.Machine)) error {
	for batch := range slices.Chunk(keys, itemsInBatch) {
		if err := s.Update(func(tx *cluster.Tx) error {
			for _, key := range batch {
				m := s.LoadIssue(tx, key)
				transition(key, m)
				SaveIssue(tx, m)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// LiveKeys returns the keys of those live items of a project or, given none, of all, that keep says to.
func (s Store) LiveKeys(project string, keep func(issue.Digest) bool) (keys []string, err error) {
	err = s.View(func(tx *cluster.Tx) error {
		for key, digest := range LiveIssues.Scan(tx, OfProject(project)) {
			if keep == nil || keep(digest) {
				keys = append(keys, key)
			}
		}
		return nil
	})
	return keys, err
}

// ChangeLiveIssues is ChangeIssues for the live items of a project or, given none, of all.
func (s Store) ChangeLiveIssues(project string, transition func(*issue.Machine)) error {
	keys, err := s.LiveKeys(project, nil)
	if err != nil {
		return err
	}
	return s.ChangeIssues(keys, func(_ string, m *issue.Machine) { transition(m) })
}
