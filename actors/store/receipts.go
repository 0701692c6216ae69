package store

import (
	"time"

	"agentsctl/cluster"
	"agentsctl/domain/work"
)

// Receipt says that a client's request was applied, so that a copy of the request is not.
type Receipt struct {
	// At is when the receipt was last written.
	At time.Time `json:"at"`
	// After is the number of the last event before the request.
	After uint64 `json:"after"`
	// Owner and Progress are set for a request about a workspace. They outlast the owner's deletion.
	Owner    string       `json:"owner,omitempty"`
	Progress work.Request `json:"progress,omitzero"`
}

// receiptLifetime is far longer than any client goes on repeating a request that is over.
const receiptLifetime = time.Hour

// NoteProgress puts in a request's receipt how the request stands.
func (s Store) NoteProgress(tx *cluster.Tx, owner string, progress work.Request) {
	if progress.ID == "" {
		return
	}
	receipt, _ := Receipts.Get(tx, progress.ID)
	receipt.At = time.Now().UTC()
	receipt.Owner = owner
	receipt.Progress = progress
	Receipts.Put(tx, progress.ID, receipt)
	if s.Upgrading() {
		putFormat1Receipt(tx, owner, progress)
	}
}

// ForgetOldReceipts keeps that table small.
func (s Store) ForgetOldReceipts() error {
	return s.Update(func(tx *cluster.Tx) error {
		for id, receipt := range Receipts.Scan(tx, "") {
			if time.Since(receipt.At) > receiptLifetime && !receipt.Progress.InProgress() {
				Receipts.Delete(tx, id)
			}
		}
		return nil
	})
}
