package store

import (
	"cmp"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/cluster"
	"agentsctl/domain/checkpoint"
	"agentsctl/domain/container"
	"agentsctl/domain/issue"
	"agentsctl/domain/work"
)

// migrations has, for each format, the steps that bring the records of the format before it up to date.
// A step can be repeated. It must leave records that the previous release still reads, as long as
// the store is Upgrading.
var migrations = map[int][]func(Store) error{
	2: {migrateReceipts, migrateResourceRequests, migrateFailureCheckpoints, migrateIssues},
}

// Migrate brings the records up to date. Each term calls it before any actor starts, so the rules
// only ever see the latest form. It has more to do after a leader of the previous release, or after
// the restore of an older backup. Once it is done, it costs one read.
func (s Store) Migrate() error {
	version := 0
	if err := s.View(func(tx *cluster.Tx) error { version, _ = Versions.Get(tx, Current); return nil }); err != nil {
		return err
	}
	for next := max(version, 1) + 1; next <= cluster.LatestFormat; next++ {
		for _, step := range migrations[next] {
			if err := step(s); err != nil {
				return err
			}
		}
	}
	if s.Upgrading() {
		return nil
	}
	return s.Update(func(tx *cluster.Tx) error { Versions.Put(tx, Current, s.Format); return nil })
}

// rewriteEach calls rewrite for each record of a table, a few in each commit.
func rewriteEach[T any](s Store, table cluster.Table[T], rewrite func(tx *cluster.Tx, id string, record T)) error {
	var ids []string
	err := s.View(func(tx *cluster.Tx) error {
		for id := range cluster.Table[json.RawMessage](table).Scan(tx, "") {
			ids = append(ids, id)
		}
		return nil
	})
	for batch := range slices.Chunk(ids, recordsInBatch) {
		if err != nil {
			break
		}
		err = s.Update(func(tx *cluster.Tx) error {
			for _, id := range batch {
				var record T
				encoded, _ := cluster.Table[json.RawMessage](table).Get(tx, id)
				if json.Unmarshal(encoded, &record) == nil { // A damaged record is left as it is, and must not stop the node.
					rewrite(tx, id, record)
				}
			}
			return nil
		})
	}
	return err
}

// migrateReceipts moves the progress of requests into their receipts.
func migrateReceipts(s Store) error {
	return rewriteEach(s, format1Receipts, func(tx *cluster.Tx, id string, progress work.Request) {
		owner, _ := Split(id)
		s.NoteProgress(tx, owner, progress)
		if !s.Upgrading() {
			format1Receipts.Delete(tx, id)
		}
	})
}

// migrateResourceRequests gives a receipt to each request about a container.
func migrateResourceRequests(s Store) error {
	return rewriteEach(s, Resources, func(tx *cluster.Tx, _ string, r container.Resource) {
		for id := range r.Requests {
			receipt, _ := Receipts.Get(tx, id)
			receipt.At = time.Now().UTC()
			Receipts.Put(tx, id, receipt)
		}
	})
}

// migrateFailureCheckpoints notes that each holds a part of a step, which a resume must undo first.
func migrateFailureCheckpoints(s Store) error {
	return rewriteEach(s, Checkpoints, func(tx *cluster.Tx, _ string, record checkpoint.Record) {
		if record.Kind == checkpoint.Failure {
			bookmark, _ := Bookmarks.Get(tx, ID(record.Owner, record.ID))
			bookmark.Stopped = true
			Bookmarks.Put(tx, ID(record.Owner, record.ID), bookmark)
		}
	})
}

func migrateIssues(s Store) error {
	return rewriteEach(s, cluster.Table[json.RawMessage](Issues), func(tx *cluster.Tx, key string, record json.RawMessage) {
		if i, err := DecodeIssue(record); err == nil { // A damaged record is left as it is.
			s.putIssueRecord(tx, key, i)
		}
	})
}

// DecodeIssue reads an issue of any format. Run directories keep them too, and are never migrated.
func DecodeIssue(record json.RawMessage) (i issue.Issue, err error) {
	var format1 struct {
		Ready   struct{ Behind bool }
		Request struct{ Tree string } `json:"errand"`
	}
	if err := cmp.Or(json.Unmarshal(record, &i), json.Unmarshal(record, &format1)); err != nil {
		return i, err
	}
	if i.UpdatedAt.Before(i.SeenAt) {
		i.UpdatedAt = i.SeenAt
	}
	if i.Pull.State == issue.PullMerged && i.Pull.Commit == "" {
		i.Merged = true
	}
	if format1.Ready.Behind {
		i.Ready.Fetched = false // The next fetch says what the agent has to merge.
	}
	i.Request.Rewind.Tree = cmp.Or(i.Request.Rewind.Tree, format1.Request.Tree)
	return i, nil
}
